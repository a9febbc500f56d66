"""What the data layers read with: sources of batches, their transform, and prefetching.

A source's batch is a pure function of its `Turn`: a seed and a position in an endless stream of
records. So a snapshot needs only those two numbers, however far a thread has read ahead.
"""
