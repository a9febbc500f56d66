"""Python layers that cut as many top rows and left columns as their second bottom says."""

import caffe


class CutInReshape(caffe.Layer):
    """Shapes its top before each pass, as FCN's data layers do."""

    def setup(self, bottom, top):
        pass

    def reshape(self, bottom, top):
        top[0].reshape(*self.rest(bottom).shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.rest(bottom)

    def backward(self, top, propagate_down, bottom):
        if propagate_down[0]:
            cut = bottom[0].height - top[0].height
            bottom[0].diff[...] = 0
            bottom[0].diff[..., cut:, cut:] = top[0].diff

    def rest(self, bottom):
        cut = int(bottom[1].data[0])
        return bottom[0].data[..., cut:, cut:]


class CutInForward(CutInReshape):
    """Shapes its top during each pass, as Faster R-CNN's proposal layer does."""

    def setup(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def reshape(self, bottom, top):
        pass

    def forward(self, bottom, top):
        super().reshape(bottom, top)
        super().forward(bottom, top)
