/* The tile of a variant that has nothing faster than its vi_dot. */

TT_INLINE void vi_arrange(vi pair[2]) {
    pair[0] = vi_weights(pair[0]);
    pair[1] = vi_weights(pair[1]);
}

TT_INLINE void vi_tile(vi sums[VI_ROWS][VI_VECTORS], const int8_t *a, const int8_t *strip,
                       size_t depth) {
    for (size_t k = 0; k < depth; k += 4, strip += VI_VECTORS * sizeof(vi)) {
        const int8_t *inputs = a + k / VI_RUN * VI_RUN * VI_ROWS + k % VI_RUN;
        vi weights[VI_VECTORS];
        TT_EACH (v, VI_VECTORS)
            weights[v] = vi_load(strip + v * sizeof(vi));
        TT_EACH (r, VI_ROWS) {
            TT_EACH (v, VI_VECTORS)
                sums[r][v] = vi_dot(sums[r][v], weights[v], inputs + r * VI_RUN);
        }
    }
}
