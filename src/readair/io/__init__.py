"""Read and write users' files: tables, text, settings and public data sets."""

from typing import TYPE_CHECKING

from readair.lazy_exports import create_lazy_exports

if TYPE_CHECKING:
    from readair.io.readers import read_table
    from readair.io.table import Table
    from readair.io.writers import write_table
else:
    __getattr__, __dir__ = create_lazy_exports(
        __name__, {"readers": ["read_table"], "table": ["Table"], "writers": ["write_table"]}
    )

__all__ = ["Table", "read_table", "write_table"]
