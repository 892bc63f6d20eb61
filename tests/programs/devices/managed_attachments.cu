// Kernels find managed memory through pointers in memory, wherever its attachment allows.
#include "runtime.h"

struct Node {
  Node *next;
  int value;
};

__managed__ Node *first;

__global__ void add_along(Node *node, int amount) {
  for (node = node ? node : first; node; node = node->next) node->value += amount;
}

__global__ void add_before(int *end, int amount) { end[-1] += amount; }

Node *new_node(Node *next, unsigned flags) {
  Node *node;
  CHECK(cudaMallocManaged(&node, sizeof *node, flags));
  *node = {next, 0};
  return node;
}

int main() {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  Node *c = new_node(nullptr, cudaMemAttachHost), *b = new_node(c, cudaMemAttachGlobal);
  Node *a = first = new_node(b, cudaMemAttachGlobal);
  const auto report = [&](const char *label) {
    CHECK(cudaDeviceSynchronize());
    show(label, vector<int>{a->value, b->value, c->value});
  };

  CHECK(cudaStreamAttachMemAsync(stream, c, 0, cudaMemAttachSingle));
  add_along<<<1, 1, 0, stream>>>(a, 1);
  report("attached to the kernel's stream");

  CHECK(cudaStreamAttachMemAsync(stream, c, 0, cudaMemAttachGlobal));
  CHECK(cudaStreamSynchronize(stream));
  add_along<<<1, 1>>>(nullptr, 10);
  report("attached to all, and found through a variable");

  add_before<<<1, 1>>>(&b->value + 1, 100);
  report("through a pointer to its end");

  CHECK(cudaStreamAttachMemAsync(stream, b, 0, cudaMemAttachSingle));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaStreamDestroy(stream));
  add_along<<<1, 1>>>(a, 1000);
  report("after its stream has gone");
}
