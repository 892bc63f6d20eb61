// nvcc: -x=c++ -lcurand
// Calls of different kinds that continue one sequence, and Sobol's numbers in each distribution.
#include "numeric.h"
#include <curand.h>

Buffer<u32> *words;
Buffer<float> *floats;
Buffer<double> *doubles;

template <class T> void coarse(const char *label, const Buffer<T> &buffer, int count) {
  const vector<T> x = buffer.read();
  printf("%s:", typed<T>(label).c_str());
  for (int i : {0, 1, 2, 3, count / 2, count - 1}) printf(" %.2f", x[i]);
  printf("\n");
}

template <class T> void first(const char *label, const Buffer<T> &buffer, int count) {
  vector<T> x = buffer.read();
  x.resize(count);
  show(label, x);
}

void mixed(curandRngType_t type, curandOrdering_t ordering, int count, u64 offset) {
  printf("-- generator %d, ordering %d, %d numbers from %llu\n", type, ordering, count, offset);
  curandGenerator_t g;
  OK(curandCreateGenerator(&g, type));
  if (type < CURAND_RNG_QUASI_DEFAULT) OK(curandSetPseudoRandomGeneratorSeed(g, 0xfffffff0fffffff0ull));
  else OK(curandSetQuasiRandomGeneratorDimensions(g, 2));
  OK(curandSetGeneratorOrdering(g, ordering));
  OK(curandSetGeneratorOffset(g, offset));
  OK(curandGenerateUniformDouble(g, *doubles, count));
  first("doubles", *doubles, count);
  OK(curandGenerateNormal(g, *floats, count, 0, 1));
  coarse("normal", *floats, count);
  OK(curandGeneratePoisson(g, *words, count, 9));
  OK(curandGenerateLogNormalDouble(g, *doubles, count, 1, 0.25));
  coarse("log-normal", *doubles, count);
  OK(curandGenerateUniform(g, *floats, 270000));
  first("floats", *floats, 270000);
  OK(curandDestroyGenerator(g));
}

int main() {
  Buffer<u32> some_words(9000);
  Buffer<float> some_floats(270000);
  Buffer<double> some_doubles(9000);
  words = &some_words, floats = &some_floats, doubles = &some_doubles;
  for (auto type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_PSEUDO_MRG32K3A}) {
    mixed(type, CURAND_ORDERING_PSEUDO_DEFAULT, 6, 5);
    mixed(type, CURAND_ORDERING_PSEUDO_LEGACY, 8998, 300001);
  }
  mixed(CURAND_RNG_PSEUDO_XORWOW, CURAND_ORDERING_PSEUDO_SEEDED, 5000, 4099);
  for (auto type : {CURAND_RNG_QUASI_SOBOL32, CURAND_RNG_QUASI_SOBOL64})
    mixed(type, CURAND_ORDERING_QUASI_DEFAULT, 1000, 77);
}
