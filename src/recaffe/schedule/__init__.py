"""The program between layers and kernels. Nothing here touches an array.

values    what ops read and write: a shape and an element type, written once
formula   elementwise maths
ops       the kinds of op
program   `Schedule`: segments of ops, and the calls into Python between them
builder   from reads and writes of blobs to such a schedule
passes    functions from one segment to a better one
verify    what every segment must satisfy
text      a schedule in words
"""
