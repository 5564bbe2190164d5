"""A batch's model on a Ray cluster.

Three kinds of process take part. The batch's own has a `driver.Cluster` and the store. Its child,
the `relay`, is the only one here that joins Ray. Each of the cluster's actors is a `Station`.
"""
