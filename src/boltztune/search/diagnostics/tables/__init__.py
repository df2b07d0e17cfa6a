"""What the owner of a table asks of its model: how it fills, what it draws, what it has learnt.

Each exhibit takes a bounded number of rows, and keeps only summaries of them.
"""
