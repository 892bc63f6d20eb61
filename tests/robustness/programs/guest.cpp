// guest MODE [SEED]: checks one way in which the driver must leave its host program alone.
#include "work.h"
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <dlfcn.h>
#include <map>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <xmmintrin.h>

const char PTX[] = PTX_HEADER R"(
.visible .entry until_set(.param .u64 flag) {
  .reg .pred %p; .reg .b32 %v; .reg .b64 %flag;
  ld.param.u64 %flag, [flag];
  st.volatile.u32 [%flag+4], 1;
AGAIN: ld.volatile.u32 %v, [%flag]; setp.eq.u32 %p, %v, 0; @%p bra AGAIN;
  ret;
}
// Block 0 stores to `wild` before it sets the flag that the others wait for.
.visible .entry awaited(.param .u64 flag, .param .u64 wild) {
  .reg .pred %p; .reg .b32 %v; .reg .b64 %flag, %wild;
  ld.param.u64 %flag, [flag]; ld.param.u64 %wild, [wild];
  mov.u32 %v, %ctaid.x; setp.ne.u32 %p, %v, 0; @%p bra AGAIN;
  st.volatile.u32 [%wild], 1; st.volatile.u32 [%flag], 1;
AGAIN: ld.volatile.u32 %v, [%flag]; setp.eq.u32 %p, %v, 0; @%p bra AGAIN;
  ret;
}
.visible .entry clear(.param .u64 to, .param .u64 count) {
  .reg .pred %p; .reg .b64 %to, %count;
  ld.param.u64 %to, [to]; ld.param.u64 %count, [count];
AGAIN: st.u8 [%to], 0; add.s64 %to, %to, 1; add.s64 %count, %count, -1; setp.ne.u64 %p, %count, 0; @%p bra AGAIN;
  ret;
}
.visible .entry third(.param .u64 data) {
  .reg .f32 %x; .reg .b32 %i; .reg .b64 %data;
  ld.param.u64 %data, [data]; mov.u32 %i, %ctaid.x; mad.wide.u32 %data, %i, 4, %data;
  ld.f32 %x, [%data]; add.f32 %x, %x, 0f00000005; div.rn.f32 %x, %x, 0f40400000; st.f32 [%data], %x;
  ret;
}
.visible .entry flushing(.param .u64 data) {
  .reg .f32 %x; .reg .b64 %data;
  ld.param.u64 %data, [data];
  ld.f32 %x, [%data]; fma.rn.ftz.f32 %x, %x, %x, %x; mul.ftz.f32 %x, %x, %x; st.f32 [%data], %x;
  ret;
})";

int seed;
CUcontext context;

CUresult launch(CUfunction kernel, int blocks, int threads, u64 first, u64 second = 0, CUstream stream = nullptr) {
  void *arguments[] = {&first, &second};
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

volatile int *new_flags() {
  int *flags;
  CHECK(cuMemAllocHost((void **)&flags, 8));
  flags[0] = flags[1] = 0;
  return flags;
}

CUstream new_stream() {
  CUstream stream;
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

void say_farewell_at_exit() {
  atexit([] { puts("farewell"); });
}

void children() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  signal(SIGCHLD, [](int) { REQUIRE(false, "the program heard of a child"); });
  start();
  const CUresult result = run_kernel(1);
  REQUIRE(wait(nullptr) == -1 && errno == ECHILD, "the program has a child");
  puts(name_of(result));
}

// A fork keeps all of the program's files open.
void killed() {
  start();
  if (fork() == 0) close(1), close(2), sleep(20), _exit(0);
  printf("%d\n", getpid()), fflush(stdout);
  std::thread([] { sleep(2), raise(SIGKILL); }).detach();
  run_kernel(1);
  pause();
}

void parallel() {
  context = start();
  vector<std::thread> threads;
  for (int term = 0; term < 12; term++)
    threads.emplace_back([=] { CHECK(cuCtxSetCurrent(context)), CHECK(run_kernel(term)); });
  for (std::thread &thread : threads) thread.join();
}

void signals() {
  signal(SIGHUP, SIG_IGN);
  struct sigaction before[32] = {}, after = {};
  for (int number = 1; number < 32; number++) sigaction(number, nullptr, &before[number]);
  start();
  CHECK(run_kernel(1));
  for (int number = 1; number < 32; number++) {
    sigaction(number, nullptr, &after);
    const bool is_fault = number == SIGSEGV || number == SIGBUS;
    REQUIRE(is_fault || after.sa_handler == before[number].sa_handler, "signal %d has another handler", number);
  }
}

void own_faults() {
  static sigjmp_buf back;
  signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
  start();
  CHECK(run_kernel(1));
  for (int round = 0; round < 2; round++) {
    if (!sigsetjmp(back, 1)) *(volatile int *)8 = 1;
  }
  CHECK(launch(load_function(PTX, "clear"), 1, 1, 8, 1));
  REQUIRE(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS, "the kernel's fault was lost");
}

void float_mode() {
  fesetround(FE_TOWARDZERO), _mm_setcsr(_mm_getcsr() | 0x8040), feclearexcept(FE_ALL_EXCEPT);
  const unsigned mode = _mm_getcsr();
  start();
  const CUdeviceptr data = zeroed_ints(4096);
  CHECK(launch(load_function(PTX, "third"), 4096, 1, data));
  for (int bits : download(data, 4096)) REQUIRE(bits == 2, "a third of five subnormal steps is %d", bits);
  REQUIRE(_mm_getcsr() == mode && fegetround() == FE_TOWARDZERO, "the program's mode has changed");
}

void wild() {
  CHECK(cuInit(0));
  const auto expect_fault = [](const char *name, auto work) {
    context = start();
    const CUfunction kernel = load_function(PTX, name), harmless = load_function(AFFINE_PTX, "affine");
    const CUdeviceptr data = zeroed_ints(4);
    CHECK(launch_affine(harmless, data, 1, 1));
    CHECK(work(kernel, data));
    launch_affine(harmless, data, 1, 1);
    for (CUresult result : {cuCtxSynchronize(), run_kernel(0)})
      REQUIRE(result == CUDA_ERROR_ILLEGAL_ADDRESS, "%s after %s", name_of(result), name);
    CHECK(cuCtxDestroy(context));
    context = start();
    CHECK(run_kernel(0));
    CHECK(cuCtxDestroy(context));
  };
  expect_fault("third", [](CUfunction kernel, u64) { return launch(kernel, 5000, 64, 0); });
  expect_fault("third", [](CUfunction kernel, u64) { return launch(kernel, 1, 1, 0xdeadbeefdeadbee0); });
  expect_fault("clear", [](CUfunction kernel, u64) { return launch(kernel, 3, 1, 16, 100000); });
  expect_fault("flushing", [](CUfunction kernel, u64) { return launch(kernel, 8, 32, 16); });
  expect_fault("awaited", [](CUfunction kernel, u64 data) { return launch(kernel, 8, 32, data, 16); });
}

void overruns() {
  start();
  const CUfunction clear = load_function(PTX, "clear");
  vector<vector<char>> hosts;
  for (size_t size : {100, 70'000, (1 << 20) + 8, 2 << 20, 40 << 20}) {
    CUdeviceptr device, managed;
    hosts.emplace_back(size, 7);
    CHECK(cuMemAlloc(&device, size));
    CHECK(cuMemAllocManaged(&managed, size, CU_MEM_ATTACH_GLOBAL));
    hosts.emplace_back(size, 7);
    for (CUdeviceptr start : {device, managed}) {
      CHECK(launch(clear, 1, 1, start - 256, 256));
      CHECK(launch(clear, 1, 1, start + size, 32 << 10));
      CHECK(cuMemFree(start));
    }
  }
  for (const vector<char> &host : hosts)
    for (char byte : host) REQUIRE(byte == 7, "the host's data has changed");
}

extern "C" void under_loader_lock() {
  static std::atomic<int> calls;
  if (!context) context = start();
  const CUdeviceptr data = zeroed_ints(1 << 16);
  const int earlier = calls;
  CHECK(run_kernel(earlier));
  CHECK(launch(load_function(PTX, "third"), 1 << 16, 1, data));
  CHECK(cuLaunchHostFunc(nullptr, [](void *) { calls++; }, nullptr));
  CHECK(launch(load_function(PTX, "third"), 1 << 16, 1, data));
  CHECK(cuCtxSynchronize());
  printf("%d\n", calls.load());
}

void loading() { dlclose(dlopen(getenv("PLUGIN"), RTLD_NOW)); }

long peak_megabytes() {
  rusage usage;
  return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss >> 10;
}

// SEED is the number of launches, each of which takes longer to run than to queue.
void flood() {
  start();
  const CUfunction third = load_function(PTX, "third");
  const CUdeviceptr data = zeroed_ints(1024);
  for (int round = 0; round < seed; round++) CHECK(launch(third, 1024, 1, data));
  CHECK(cuCtxSynchronize());
  printf("%ld\n", peak_megabytes());
}

void held_flood() {
  start();
  const CUfunction affine = load_function(AFFINE_PTX, "affine");
  const CUdeviceptr data = zeroed_ints(4);
  volatile int *flags = new_flags();
  CHECK(launch(load_function(PTX, "until_set"), 1, 1, u64(flags)));
  for (int round = 0; round < 10'000; round++) CHECK(launch_affine(affine, data, 1, 1));
  flags[0] = 1;
  Gate gate(nullptr);
  for (int round = 0; round < 10'000; round++) CHECK(launch_affine(affine, data, 1, 1));
  gate.open();
  REQUIRE(download(data, 1)[0] == 20'000, "launches were lost");
}

void cooperative() {
  start();
  const CUfunction third = load_function(PTX, "third");
  CUdeviceptr data = zeroed_ints(1);
  void *arguments[] = {&data};
  const CUstream held = new_stream(), other = new_stream();
  Gate gate(held);
  for (CUstream stream : {held, other}) CHECK(cuLaunchCooperativeKernel(third, 1, 1, 1, 1, 1, 1, 0, stream, arguments));
  CHECK(cuStreamSynchronize(other));
  gate.open();
  CHECK(cuStreamSynchronize(held));
}

void pool_free() {
  start();
  const CUfunction affine = load_function(AFFINE_PTX, "affine");
  const CUstream user = new_stream(), other = new_stream();
  CUdeviceptr first, second;
  CHECK(cuMemAllocAsync(&first, 16, user));
  Gate gate(user);
  CHECK(launch_affine(affine, first, 0, 9, user));
  CHECK(cuMemFree(first));
  CHECK(cuMemAllocAsync(&second, 16, other));
  CHECK(cuMemsetD32Async(second, 1, 4, other));
  CHECK(cuStreamSynchronize(other));
  gate.open();
  CHECK(cuCtxSynchronize());
  REQUIRE(download(second, 1)[0] == 1, "a kernel wrote to memory that had been handed out again");
}

void exit_beside_wait() {
  say_farewell_at_exit();
  context = start();
  volatile int *flags = new_flags();
  CHECK(launch(load_function(PTX, "until_set"), 1, 1, u64(flags)));
  std::thread([] { cuCtxSetCurrent(context), cuCtxSynchronize(); }).detach();
  while (!flags[1]) usleep(1000);
}

void work_until_exit() {
  for (int round = 0; run_kernel(seed % 2 ? 0 : 1000 * seed + round) == CUDA_SUCCESS;) round++;
  for (;;) pause();
}

void exit_from_thread() {
  say_farewell_at_exit();
  start();
  std::thread([] { usleep(scramble(seed) % 900'000), exit(0); }).detach();
  work_until_exit();
}

void exit_in_handler() {
  say_farewell_at_exit();
  start();
  signal(SIGALRM, [](int) { exit(0); });
  ualarm(1 + scramble(seed) % 900'000, 0);
  work_until_exit();
}

void exit_in_child() {
  say_farewell_at_exit();
  context = start();
  std::thread([] { cuCtxSetCurrent(context), work_until_exit(); }).detach();
  usleep(scramble(seed) % 900'000);
  if (fork() == 0) exit(0);
  int ending;
  wait(&ending);
  _exit(ending != 0);
}

void messages() {
  start();
  CUmodule module;
  REQUIRE(cuModuleLoad(&module, "missing.ptx") == CUDA_ERROR_FILE_NOT_FOUND, "it was found");
  for (int round = 0; round < 64; round++) cuModuleLoadData(&module, "no code");
}

int main(int count, char **arguments) {
  const std::map<std::string, void (*)()> modes = {
      {"children", children}, {"killed", killed}, {"parallel", parallel}, {"signals", signals},
      {"own_faults", own_faults}, {"float_mode", float_mode}, {"wild", wild}, {"overruns", overruns},
      {"loading", loading}, {"flood", flood}, {"held_flood", held_flood}, {"cooperative", cooperative},
      {"pool_free", pool_free}, {"exit_beside_wait", exit_beside_wait}, {"exit_from_thread", exit_from_thread},
      {"exit_in_handler", exit_in_handler}, {"exit_in_child", exit_in_child}, {"messages", messages}};
  seed = count > 2 ? atoi(arguments[2]) : 0;
  modes.at(arguments[1])();
}
