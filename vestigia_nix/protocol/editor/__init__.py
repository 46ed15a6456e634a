"""What an editor shows of a model. Only server.py and positions.py need the Language Server Protocol's libraries."""
