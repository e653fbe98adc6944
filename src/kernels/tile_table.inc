R"(
# The tiles that heavy kernels choose from, and what each costs on a class of device. bench/sweep measures the costs and
# writes a class. A class is named after the vendor that WebGPU reports, and counts the units that run workgroups side by
# side. The first class serves for all other vendors.
#
# A workgroup computes ROWS x COLUMNS of the result, and each of its subgroups or invocations ROWS_EACH x COLUMNS_EACH. It
# takes STEP of the depth, or of the keys, at a time, in a loop over UNROLLED. Tiles on subgroup matrices are given for
# 16 x 16, and shrink with the device's. matmul_sliced works out its own tile, and gives a typical one. For each shape,
# the tile with the least estimate is taken:
#
#   results       ROWS x COLUMNS x the number of workgroups that the busiest unit gets
#   microseconds  FIXED + hypot(results x (PER_PRODUCT x depth + PER_RESULT), PER_DEPTH x depth)
#
# kernel         rows columns rows_each columns_each step unrolled fixed per_product per_result per_depth
class nvidia 132
matmul_matrix     128     128        32           32   64       64   8.3    1.13e-06   1.24e-04  1.63e-08
matmul_matrix     128      64        32           32   64       64   8.3    1.50e-06   2.26e-04  3.53e-03
matmul_matrix      32      64        16           16   64       64   8.3    2.97e-06   2.30e-04  7.46e-03
matmul_tiled      128      64         8            8   16       16   9.7    6.52e-06   1.50e-04  5.13e-02
matmul_tiled       64      32         4            4   16       16   9.7    9.00e-06   7.38e-05  3.59e-02
matmul_sliced       4      32         4            4    4        4   9.7    1.78e-05   6.59e-05  5.97e-03
attention_matrix   64     128        16          128   16       16  19.6    2.86e-06   6.87e-03  5.30e-06
attention_matrix   64     128        16          128   32       32  19.6    2.12e-06   1.42e-02  2.71e-10
attention_matrix  128      64        16           64   16       16  19.6    1.34e-06   1.65e-02  3.08e-04
)"
