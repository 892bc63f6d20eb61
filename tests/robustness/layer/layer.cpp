// Stands in for libOpenCL.so.1, and passes calls on to the real one. See ../README.md.
#include "control.h"
#include "hidden_memory.h"
#include <atomic>
#include <string_view>
#include <unistd.h>

namespace {

std::atomic<Fault> fault{Fault::none};
std::atomic<long> calls_to_pass, live_objects;
std::atomic<const char *> failed_call;
// Never destroyed, since the driver's threads may outlive static objects.
HiddenMemory *const hidden = getenv("LAYER_HIDE_MEMORY") ? new HiddenMemory : nullptr;

// The error that this call is to fail with, or 0.
int injected_error(const char *name) {
  int error = 0;
  switch (fault) {
  case Fault::none: break;
  case Fault::out_of_memory: error = calls_to_pass-- == 0 ? CL_OUT_OF_HOST_MEMORY : 0; break;
  case Fault::lost_device: error = calls_to_pass-- <= 0 ? CL_OUT_OF_RESOURCES : 0; break;
  case Fault::failed_build: error = name == std::string_view("clBuildProgram") ? CL_BUILD_PROGRAM_FAILURE : 0;
  }
  const char *none = nullptr;
  if (error) failed_call.compare_exchange_strong(none, name);
  return error;
}

Word attempt(const char *name, Function function, Arguments arguments) {
  const int error = injected_error(name);
  return error ? error : arguments.pass_to(function);
}

// A wait that fails has still ended the work, as the loss of a device does.
Word wait(const char *name, Function function, Arguments arguments) {
  const Word result = arguments.pass_to(function);
  if (hidden) hidden->after_wait();
  const int error = injected_error(name);
  return error ? error : result;
}

// STATUS is the argument that points to the error code, or -1.
template <int STATUS> Word create(const char *name, Function function, Arguments arguments) {
  if (const int error = injected_error(name)) {
    if (STATUS >= 0 && arguments.at[STATUS]) *(int *)arguments.at[STATUS] = error;
    return 0;
  }
  const Word object = arguments.pass_to(function);
  live_objects += object != 0;
  return object;
}

Word release(const char *, Function function, Arguments arguments) {
  live_objects--;
  return arguments.pass_to(function);
}

template <int EVENT> Word enqueue(const char *name, Function function, Arguments arguments) {
  const Word result = attempt(name, function, arguments);
  live_objects += int(result) == 0 && arguments.at[EVENT];
  return result;
}

template <int EVENT> Word use_memory(const char *name, Function function, Arguments arguments) {
  auto command = [&] { return enqueue<EVENT>(name, function, arguments); };
  return hidden ? hidden->run(arguments.at[0], command) : command();
}

Word allocate_on_device(const char *name, Function function, Arguments arguments) {
  auto allocate = [&](Word size) { return arguments.at[3] = size, create<5>(name, function, arguments); };
  return hidden ? hidden->allocate(arguments.at[3], allocate) : allocate(arguments.at[3]);
}

Word free_memory(const char *name, Function function, Arguments arguments) {
  if (hidden) arguments.at[1] = hidden->give_back(arguments.at[1]);
  return release(name, function, arguments);
}

Word list_devices(const char *name, Function function, Arguments arguments) {
  const Word result = attempt(name, function, arguments);
  if (int(result) != 0 || !getenv("LAYER_TWO_DEVICES")) return result;
  if (Word *devices = (Word *)arguments.at[3]; unsigned(arguments.at[2]) >= 2) devices[1] = devices[0];
  if (arguments.at[4]) *(unsigned *)arguments.at[4] = 2;
  return result;
}

Word create_kernel(const char *name, Function function, Arguments arguments) {
  if (getenv("LAYER_DROP_KERNELS")) arguments.at[1] = Word("dropped");
  return create<2>(name, function, arguments);
}

// Stands for a fault of the vendor's compiler. Loading a binary needs no compiler.
template <int STATUS> Word compile(const char *name, Function function, Arguments arguments) {
  const std::string_view fate = getenv("LAYER_COMPILER") ?: "";
  if (fate == "crash" || (fate == "crash-on-spirv" && name == std::string_view("clCreateProgramWithIL"))) abort();
  if (fate == "exit") exit(0);
  while (fate == "hang") pause();
  return create<STATUS>(name, function, arguments);
}

Word describe_device(const char *name, Function function, Arguments arguments) {
  const unsigned asked = arguments.at[1];
  const Word small = asked == CL_DEVICE_MAX_WORK_GROUP_SIZE ? 512 : asked == CL_DEVICE_LOCAL_MEM_SIZE ? 32 << 10 : 0;
  if (small && arguments.at[3] && getenv("LAYER_SMALL_DEVICE")) return *(Word *)arguments.at[3] = small, 0;
  const char *version = getenv("LAYER_DRIVER_VERSION");
  if (!version || asked != CL_DRIVER_VERSION) return attempt(name, function, arguments);
  if (arguments.at[3]) strncpy((char *)arguments.at[3], version, arguments.at[2]);
  if (arguments.at[4]) *(size_t *)arguments.at[4] = strlen(version) + 1;
  return 0;
}

#define WORDS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j

Word find_extension(const char *, Function function, Arguments arguments) {
  const Word found = arguments.pass_to(function);
#define EXTENSION(NAME, HOW)                                                                       \
  if (found && !strcmp((const char *)arguments.at[1], #NAME)) {                                    \
    static const Function first = Function(found);                                                 \
    return Word(+[](WORDS) { return HOW(#NAME, first, {a, b, c, d, e, f, g, h, i, j}); });         \
  }
  EXTENSION(clDeviceMemAllocINTEL, allocate_on_device)
  EXTENSION(clHostMemAllocINTEL, create<4>)
  EXTENSION(clSharedMemAllocINTEL, create<5>)
  EXTENSION(clMemFreeINTEL, free_memory)
  EXTENSION(clMemBlockingFreeINTEL, free_memory)
  EXTENSION(clEnqueueMemcpyINTEL, use_memory<7>)
  EXTENSION(clEnqueueMemFillINTEL, use_memory<7>)
  return found;
}

} // namespace

void layer_arm(Fault next, long calls) { fault = Fault::none, calls_to_pass = calls, failed_call = nullptr, fault = next; }
const char *layer_failed_call() { return failed_call; }
long layer_live_objects() { return live_objects; }

#define EXPORT(NAME, HOW)                                        \
  extern "C" Word NAME(WORDS) {                                  \
    static const Function function = real(#NAME);                \
    return HOW(#NAME, function, {a, b, c, d, e, f, g, h, i, j}); \
  }

EXPORT(clGetPlatformIDs, attempt)
EXPORT(clGetPlatformInfo, attempt)
EXPORT(clGetDeviceIDs, list_devices)
EXPORT(clGetDeviceInfo, describe_device)
EXPORT(clGetExtensionFunctionAddressForPlatform, find_extension)
EXPORT(clCreateContext, create<5>)
EXPORT(clReleaseContext, release)

EXPORT(clCreateCommandQueueWithProperties, create<3>)
EXPORT(clReleaseCommandQueue, release)
EXPORT(clFlush, attempt)
EXPORT(clFinish, wait)
EXPORT(clEnqueueMarkerWithWaitList, enqueue<3>)
EXPORT(clEnqueueBarrierWithWaitList, enqueue<3>)
EXPORT(clEnqueueNDRangeKernel, use_memory<8>)

EXPORT(clSVMAlloc, create<-1>)
EXPORT(clSVMFree, release)
EXPORT(clEnqueueSVMMemcpy, use_memory<7>)
EXPORT(clEnqueueSVMMemFill, use_memory<7>)
EXPORT(clCreateBuffer, create<4>)
EXPORT(clEnqueueMapBuffer, create<9>)
EXPORT(clEnqueueUnmapMemObject, release)
EXPORT(clReleaseMemObject, release)

EXPORT(clWaitForEvents, wait)
EXPORT(clGetEventInfo, attempt)
EXPORT(clGetEventProfilingInfo, attempt)
EXPORT(clReleaseEvent, release)

EXPORT(clCreateProgramWithIL, compile<3>)
EXPORT(clCreateProgramWithSource, compile<4>)
EXPORT(clCreateProgramWithBinary, create<6>)
EXPORT(clBuildProgram, attempt)
EXPORT(clGetProgramInfo, attempt)
EXPORT(clGetProgramBuildInfo, attempt)
EXPORT(clReleaseProgram, release)

EXPORT(clCreateKernel, create_kernel)
EXPORT(clSetKernelArg, attempt)
EXPORT(clSetKernelExecInfo, attempt)
EXPORT(clGetKernelWorkGroupInfo, attempt)
EXPORT(clReleaseKernel, release)
