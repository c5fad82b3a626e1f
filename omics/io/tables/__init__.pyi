from .reader import read_header as read_header, read_table as read_table
