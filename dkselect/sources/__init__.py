"""Every kind of input as one kind of thing: a `Dataset` of rows that tasks can read by region."""
