"""LevelDB's files, read and written without its library, which has no wheel for most systems.

That library also locks and rewrites a folder that it opens, even to read. A database is a
*manifest* that lists sorted *tables*, and a *log* of the changes that are in no table yet. Every
change has a sequence number, and the latest for a key counts.
"""
