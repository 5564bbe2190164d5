"""Runs a batch's model on a Ray cluster.

Three kinds of process take part. The batch's own has the store and a `cluster.Cluster`. Its child,
the `proxy`, is the only one on this machine that joins Ray. Each Ray actor is a `worker.RayWorker`.
"""
