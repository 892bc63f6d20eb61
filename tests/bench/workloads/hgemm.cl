// c (m x n, float) = a (m x k, half) * b (k x n, half), row-major; sizes are multiples of TILE.
#define TILE 32

#ifdef cl_intel_subgroup_matrix_multiply_accumulate

// A sub-group multiplies 8 rows by as many columns as it has lanes, over a depth of 16.
#ifdef cl_intel_subgroup_matrix_multiply_accumulate_tf32
#define LANES 16
#define LOAD_ROW(p) ((local const short *)(p))[lane]
typedef short8 Rows;
#else
#define LANES 8
#define LOAD_ROW(p) ((local const int *)(p))[lane]
typedef int8 Rows;
#endif

__attribute__((intel_reqd_sub_group_size(LANES)))
kernel void hgemm(int n, int k, global const half *a, global const half *b, global float *c)
{
    local ushort a_tile[TILE][TILE] __attribute__((aligned(16))), b_tile[TILE][TILE] __attribute__((aligned(16)));
    size_t top = get_group_id(1) * TILE, left = get_group_id(0) * TILE;
    uint row = get_local_id(0) / 4, col = get_local_id(0) % 4 * 8, lane = get_sub_group_local_id();
    uint first_row = get_sub_group_id() % 4 * 8, own_col = get_sub_group_id() / 4 * LANES + lane;

    float8 sum = 0.0f;
    for (int base = 0; base < k; base += TILE) {
        *(local uint4 *)&a_tile[row][col] = *(global const uint4 *)&a[(top + row) * k + base + col];
        *(local uint4 *)&b_tile[row][col] = *(global const uint4 *)&b[(base + row) * n + left + col];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int i = 0; i < TILE; i += 16) {
            Rows rows;
            int8 columns;
#pragma unroll
            for (int j = 0; j < 8; j++) {
                rows[j] = LOAD_ROW(&a_tile[first_row + j][i]);
                columns[j] = b_tile[i + 2 * j][own_col] | b_tile[i + 2 * j + 1][own_col] << 16;
            }
            sum = intel_sub_group_f16_f16_matrix_mad_k16(rows, columns, sum);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int j = 0; j < 8; j++) c[(top + first_row + j) * n + left + own_col] = sum[j];
}

#else

// Without matrix instructions, each work-item makes eight elements of a row.
kernel void hgemm(int n, int k, global const half *a, global const half *b, global float *c)
{
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    size_t top = get_group_id(1) * TILE, left = get_group_id(0) * TILE;
    size_t row = get_local_id(0) / 4, col = get_local_id(0) % 4 * 8;

    float8 sum = 0.0f;
    for (int base = 0; base < k; base += TILE) {
        vstore8(vloada_half8(0, &a[(top + row) * k + base + col]), 0, &a_tile[row][col]);
        vstore8(vloada_half8(0, &b[(base + row) * n + left + col]), 0, &b_tile[row][col]);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int i = 0; i < TILE; i++)
            sum += a_tile[row][i] * vload8(0, &b_tile[i][col]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    vstore8(sum, 0, &c[(top + row) * n + left + col]);
}

#endif
