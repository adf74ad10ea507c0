"""What commands print: tables, documents and descriptions."""
