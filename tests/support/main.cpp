#include <gtest/gtest.h>

#include "support/gpu.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  weft::test::close_gpus();
  return status;
}
