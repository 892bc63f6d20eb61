// Kernels with a loop or a barrier that might wait but does not, each beside a twin that cannot.
// Prints the milliseconds of both. The two must give the same sums.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <type_traits>
#include <vector>

constexpr int THREADS = 128, KEYS = 4096;

template <bool MAY_WAIT> using Table = std::conditional_t<MAY_WAIT, const volatile int *, const int *>;

__device__ int first_item() { return blockIdx.x * THREADS + threadIdx.x; }

__device__ float warp_sum(float value)
{
    for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// Passes values round the warp, as molecular dynamics does for its pairs.
__device__ float rotate(float own)
{
    float other = own, sum = 0;
    for (int round = 0; round < 32; round++) {
        sum += other * rsqrtf((other - own) * (other - own) + 1);
        other = __shfl_sync(~0u, other, threadIdx.x + 1);
        sum = __shfl_sync(~0u, sum, threadIdx.x + 1);
    }
    return sum;
}

// Each lane searches a table that others might be writing.
template <bool MAY_WAIT> __global__ void search(const int *keys, int count, float *out)
{
    Table<MAY_WAIT> table = keys;
    float sum = 0;
    for (int round = 0; round < 8; round++) {
        int wanted = (first_item() * 31 + round * 977) % (3 * count), low = 0, high = count;
        while (low < high) {
            int middle = (low + high) / 2;
            if (table[middle] < wanted) low = middle + 1;
            else high = middle;
        }
        sum += low;
    }
    out[first_item()] = warp_sum(sum);
}

// A search, by the whole warp or by each lane, decides whether a tile is worked on.
template <bool MAY_WAIT, bool BY_LANE> __global__ void skip(const int *keys, int, float *out)
{
    __shared__ int copy[THREADS];
    copy[threadIdx.x] = keys[threadIdx.x % 32];
    __syncwarp();
    Table<MAY_WAIT> table = copy + threadIdx.x / 32 * 32;
    float sum = 0;
    for (int tile = 0; tile < 8; tile++) {
        int at = 0;
        while (table[at] < tile + (BY_LANE ? threadIdx.x % 4 : 0)) at++;
        if (table[at] >= 0) sum += rotate(threadIdx.x * .01f + at);
    }
    out[first_item()] = sum;
}

enum Doubt { NONE, BOUNDS_BY_SHUFFLE, EARLY_RETURN, COUNTED };

// Rounds of exchanges through shared memory, at barriers that not all threads need reach alike.
template <Doubt DOUBT> __global__ void exchange(const int *keys, int count, float *out)
{
    __shared__ float cells[THREADS];
    int rounds = count / 128, turn = keys[3];
    if (DOUBT == BOUNDS_BY_SHUFFLE) {
        rounds = __shfl_sync(~0u, rounds + threadIdx.x % 32, 0);
        turn = __shfl_sync(~0u, turn + threadIdx.x / count, 0);
    }
    if (DOUBT == EARLY_RETURN && keys[threadIdx.x] < 0) return;
    auto meet = [&] {
        if (DOUBT == COUNTED) asm volatile("bar.sync 1, %0;" ::"r"(count / KEYS * THREADS) : "memory");
        else __syncthreads();
    };
    float value = threadIdx.x;
    for (int round = 0; round < rounds; round++) {
        if (round < turn) {
            cells[threadIdx.x] = value;
            meet();
            value = value * .5f + cells[threadIdx.x ^ 64];
        } else {
            cells[threadIdx.x ^ 32] = value;
            meet();
            value = value * .25f + cells[threadIdx.x ^ 96] * .5f;
        }
        meet();
    }
    out[first_item()] = value;
}

// Each lane interprets a program, one of whose operations adds to memory.
template <bool MAY_WAIT> __global__ void interpret(const int *keys, int, float *out)
{
    float stack[4] = {}, *own = out + first_item();
    *own = 0;
    for (int at = threadIdx.x % 8;; at++) {
        int word = keys[at];
        if (word > 200) break;
        if (word % 32 != 5) stack[word % 4] += word;
        else if (MAY_WAIT) atomicAdd(own, stack[word % 4]);
        else *own += stack[word % 4];
    }
}

using Kernel = void (*)(const int *, int, float *);

struct Bench {
    int blocks, *keys;
    float *out;

    double milliseconds(Kernel kernel)
    {
        auto start = std::chrono::steady_clock::now();
        kernel<<<blocks, THREADS>>>(keys, KEYS, out);
        if (cudaError_t error = cudaDeviceSynchronize()) {
            fprintf(stderr, "%s\n", cudaGetErrorString(error));
            exit(1);
        }
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    }

    std::vector<float> result(Kernel kernel)
    {
        std::vector<float> values(blocks * THREADS);
        milliseconds(kernel);
        cudaMemcpy(values.data(), out, values.size() * sizeof(float), cudaMemcpyDeviceToHost);
        return values;
    }

    void compare(const char *name, Kernel plain, Kernel doubtful)
    {
        if (result(plain) != result(doubtful)) {
            fprintf(stderr, "%s: the results differ\n", name);
            exit(1);
        }
        double best[2] = {1e30, 1e30};
        for (int turn = 0; turn < 30; turn++)
            best[turn % 2] = std::min(best[turn % 2], milliseconds(turn % 2 ? doubtful : plain));
        printf("%s %.4f %.4f\n", name, best[0], best[1]);
    }
};

int main(int, char **arguments)
{
    Bench bench = {atoi(arguments[1])};
    std::vector<int> keys(KEYS);
    for (int at = 0; at < KEYS; at++) keys[at] = 3 * at;
    cudaMalloc(&bench.keys, KEYS * sizeof(int));
    cudaMalloc(&bench.out, bench.blocks * THREADS * sizeof(float));
    cudaMemcpy(bench.keys, keys.data(), KEYS * sizeof(int), cudaMemcpyHostToDevice);
    bench.compare("search", search<false>, search<true>);
    bench.compare("skip-by-warp", skip<false, false>, skip<true, false>);
    bench.compare("skip-by-lane", skip<false, true>, skip<true, true>);
    bench.compare("interpreter", interpret<false>, interpret<true>);
    bench.compare("bounds-by-shuffle", exchange<NONE>, exchange<BOUNDS_BY_SHUFFLE>);
    bench.compare("early-return", exchange<NONE>, exchange<EARLY_RETURN>);
    bench.compare("counted-barrier", exchange<NONE>, exchange<COUNTED>);
}
