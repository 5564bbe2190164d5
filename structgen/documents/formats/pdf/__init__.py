"""A PDF as a person sees it. Places are in points on the unturned page, with y running down."""
