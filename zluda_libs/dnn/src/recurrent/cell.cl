
// One step of one part, for the whole batch. A sequence that has ended passes its state on unchanged.

#define RELU 0
#define LSTM 2
#define GRU 3
#define GATES (CELL == LSTM ? 4 : CELL == GRU ? 3 : 1)

// `from_input` and `from_state` hold each gate's two terms. The step leaves the gates' values in the
// first, and the backward step leaves the gradients of the terms in both.
typedef struct {
  ulong live, from_input, from_state, state, cell, next_cell;
} Step;

#define GATE(array, k) ARRAY(T, step.array)[(member * GATES + k) * hidden + unit]
#define OWN(address) ARRAY(T, address)[index]

#if IS_BACKWARD
// The gradient of the step's output is in `incoming`. Those of the state and the cell are carried along.
KERNEL cuda_kernel(long batch, long hidden, Step step, ulong incoming, ulong state_gradient, ulong cell_gradient) {
  FOR_EACH(index, batch * hidden) {
    long member = index, unit = take(&member, hidden);
    T gradient = OWN(incoming), slopes[GATES], last_factor = 1, direct = 0;
    bool is_live = ARRAY(int, step.live)[member];
#if CELL == LSTM
    T input = GATE(from_input, 0), forget = GATE(from_input, 1), fresh = GATE(from_input, 2), out = GATE(from_input, 3);
    T squashed = tanh(OWN(step.next_cell)), through = OWN(cell_gradient) + gradient * out * (1 - squashed * squashed);
    slopes[0] = through * fresh * input * (1 - input);
    slopes[1] = through * OWN(step.cell) * forget * (1 - forget);
    slopes[2] = through * input * (1 - fresh * fresh);
    slopes[3] = gradient * squashed * out * (1 - out);
    if (is_live) OWN(cell_gradient) = through * forget;
#elif CELL == GRU
    T reset = GATE(from_input, 0), update = GATE(from_input, 1), fresh = GATE(from_input, 2);
    slopes[2] = gradient * (1 - update) * (1 - fresh * fresh);
    slopes[1] = gradient * (OWN(step.state) - fresh) * update * (1 - update);
    slopes[0] = slopes[2] * GATE(from_state, 2) * reset * (1 - reset);
    last_factor = reset, direct = gradient * update;
#else
    T value = GATE(from_input, 0);
    slopes[0] = CELL == RELU ? (value > 0 ? gradient : 0) : gradient * (1 - value * value);
#endif
    UNROLL for (int k = 0; k < GATES; k++) {
      GATE(from_input, k) = is_live ? slopes[k] : 0;
      GATE(from_state, k) = is_live ? slopes[k] * (k == GATES - 1 ? last_factor : 1) : 0;
    }
    if (is_live && !PROJECTS) OWN(state_gradient) = direct;
  }
}
#else
#define SUM(k) (GATE(from_input, k) + GATE(from_state, k))

KERNEL cuda_kernel(long batch, long hidden, Step step, ulong output) {
  FOR_EACH(index, batch * hidden) {
    long member = index, unit = take(&member, hidden);
    bool is_live = ARRAY(int, step.live)[member];
#if CELL == LSTM
    T gates[] = {sigmoid(SUM(0)), sigmoid(SUM(1)), tanh(SUM(2)), sigmoid(SUM(3))};
    T cell = gates[1] * OWN(step.cell) + gates[0] * gates[2], value = gates[3] * tanh(cell);
    OWN(step.next_cell) = is_live ? cell : OWN(step.cell);
#elif CELL == GRU
    T reset = sigmoid(SUM(0));
    T gates[] = {reset, sigmoid(SUM(1)), tanh(GATE(from_input, 2) + reset * GATE(from_state, 2))};
    T value = (1 - gates[1]) * gates[2] + gates[1] * OWN(step.state);
#else
    T value = CELL == RELU ? (SUM(0) < 0 ? 0 : SUM(0)) : tanh(SUM(0)), gates[] = {value};
#endif
    UNROLL for (int k = 0; k < GATES; k++) GATE(from_input, k) = gates[k];
    OWN(output) = is_live ? value : PROJECTS ? 0 : OWN(step.state);
  }
}
#endif
