from stemwise.cli.common import show


def models() -> None:
    """List the models and the published coefficient sets."""
    from stemwise.report.catalogue import catalogue_blocks

    show(catalogue_blocks())
