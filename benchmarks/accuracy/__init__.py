"""What bfloat16 and int8 cost in accuracy, on trained weights."""
