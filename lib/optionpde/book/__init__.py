"""Building and executing the chapters, and their generic plots and tables. It is not public."""
