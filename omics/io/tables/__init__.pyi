from .reader import read_table as read_table
