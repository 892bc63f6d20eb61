// A library that uses the driver while the dynamic linker loads it, and again while that unloads it.
extern "C" void under_loader_lock();

static struct Global {
  Global() { under_loader_lock(); }
  ~Global() { under_loader_lock(); }
} global;
