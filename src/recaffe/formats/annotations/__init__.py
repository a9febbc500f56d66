"""The files in which labelling tools keep boxes.

    listing    the list that pairs pictures with those files
    voc        Pascal VOC's XML
    coco       COCO's JSON, for a whole data set or for one picture
    yolo       YOLO's text, and SSD's own
    common     what each of the three gives, and how that is checked against the picture

Errors give the cause and the place within a file. The caller adds the file's name.
"""
