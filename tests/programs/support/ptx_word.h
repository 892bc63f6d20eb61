#pragma once
#include <string>

#include "driver.h"

// Runs kernel `k` in one thread, and prints the word that it stores, or the first error.
template <class T> void show_word_of_ptx(const char *label, const std::string &ptx) {
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr out = zeroed_ints(1);
  void *args[] = {&out};
  CUresult result = cuModuleLoadData(&module, ptx.c_str());
  if (!result) result = cuModuleGetFunction(&kernel, module, "k");
  if (!result) result = cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, args, nullptr);
  if (result) status(label, result);
  else show(label, download<T>(out, 1));
}
