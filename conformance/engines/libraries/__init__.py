"""One adapter for each library. Importing an adapter does not import its library."""
