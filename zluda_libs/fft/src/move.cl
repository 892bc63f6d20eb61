
// The steps round the transforms of a dense copy, whose lines have `padded` elements. With a spectrum they
// are those of Bluestein's algorithm. Its inverse transform is a forward one between two conjugations.

KERNEL cuda_kernel(Pass pass, long padded, ulong spectrum) {
  FOR_EACH(item, padded * pass.lines) {
    long number = quotient(item, padded), index = item - number * padded, length = pass.length;
    Line line = line_of(pass, number);
#if MAKE_CHIRP
    long distance = min(index, padded - index);
    ARRAY(T, pass.to)[index] = distance < length ? conjugate(chirp(distance, length)) * divide_real(1, padded) : ZERO;
#elif GATHER
    T value = index < length ? read_element(pass, line, index, length) : ZERO;
    ARRAY(T, pass.to)[line.to + index] = spectrum && index < length ? times(value, chirp(index, length)) : value;
#elif FILTER
    ARRAY(T, pass.to)[item] = conjugate(times(ARRAY(T, pass.to)[item], ARRAY(T, spectrum)[index]));
#else
    if (index >= length) continue;
    T value = ARRAY(T, pass.from)[line.from + index];
    write_element(pass, line, index, length, spectrum ? times(conjugate(value), chirp(index, length)) : value);
#endif
  }
}
