import cv2
import numpy as np
from on_weft import use_weft_alone
from rapidocr_onnxruntime import RapidOCR

image = np.full((64, 192, 3), 255, np.uint8)
cv2.putText(image, "Loom 42", (14, 44), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (0, 0, 0), 2)


def read():
    ((box, text, score),), _ = RapidOCR(det_limit_side_len=64)(image)
    return box, text, round(float(score), 3)


expected = read()
use_weft_alone()
assert "42" in expected[1] and read() == expected
