"""Pool the results of several traits."""
