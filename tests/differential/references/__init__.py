"""Reference prices. No module here calls a pricing routine of the library."""
