// Stands for a release of TBB that lacks what Intel's CPU runtime needs.
extern "C" const char *TBB_runtime_version() { return "oneTBB: INTERFACE VERSION\t12050"; }
