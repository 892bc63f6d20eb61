// The lanes of a round agree on a value that a uniform branch replaces. Those that leave keep theirs.
#include "runtime.h"

// This is PTX, because nvcc would unroll the loop or move the branch out of it.
__global__ void last_votes(unsigned *out, unsigned limit) {
  unsigned votes = limit;
  asm volatile(R"({
    .reg .pred again, skip, vote;
    .reg .b32 mask, round;
    mov.b32 mask, -1;
    mov.b32 round, 0;
  LOOP:
    setp.ne.u32 skip, %3, 0;
    @skip bra NEXT;
    setp.lt.s32 vote, round, %2;
    vote.sync.ballot.b32 %0, vote, mask;
  NEXT:
    setp.ge.u32 skip, %2, 4;
    @skip st.global.u32 [%4], round;
    setp.lt.u32 again, round, %1;
    add.s32 round, round, 1;
    vote.sync.ballot.b32 mask, again, mask;
    @again bra LOOP;
  })" : "+r"(votes) : "r"((threadIdx.x + limit) & 3), "r"(threadIdx.x + limit), "r"(blockIdx.x & 1),
        "l"(out + blockIdx.x * 32 + threadIdx.x) : "memory");
  out[blockIdx.x * 32 + threadIdx.x] = votes;
}

int main() {
  Buffer<unsigned> out(64);
  last_votes<<<2, 32>>>(out, 2);
  show_rows({"voted", "skipped"}, out.read());
}
