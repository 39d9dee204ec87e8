/* The kernels of kernel/decode.h.
 *
 * A chain must take its row in order, so a lane holds a row and not a value of k. Squares of the
 * matrix are transposed in registers, which takes about as long as memory needs to deliver them. */

/* The values of k in a square. Pairs of bfloat16 are transposed as they are, and widened after. */
TT_INLINE size_t TT_ISA(chain_step)(tt_dtype dtype) {
    return dtype == TT_BFLOAT16 ? 2 * VR_LANES : VR_LANES;
}

/* Takes VR_LANES chains through a square, whose rows are `offsets` bytes after `at`. */
TT_INLINE vr TT_ISA(chain_square)(vr sums, const float *x, const char *at, const size_t *offsets,
                                  tt_dtype dtype) {
    vr square[VR_LANES];
    /* A compiler would otherwise keep x and the offsets from one square to the next, and spill. */
    __asm__ volatile("" : "+r"(x), "+r"(offsets));
    TT_UNROLL
    for (size_t i = 0; i < VR_LANES; i++) {
        const void *row = at + offsets[i];
        square[i] = dtype == TT_FLOAT16 ? vr_load_halves(row, dtype) : vr_load(row, VR_LANES);
    }
    vr_transpose(square);
    TT_UNROLL
    for (size_t k = 0; k < VR_LANES; k++) {
        if (dtype == TT_BFLOAT16) {
            sums = vr_fma(vr_set(x[2 * k]), vr_shift_left(square[k], 16), sums);
            sums = vr_fma(vr_set(x[2 * k + 1]), vr_and(square[k], vr_set_bits(0xffff0000)), sums);
        } else {
            sums = vr_fma(vr_set(x[k]), square[k], sums);
        }
    }
    return sums;
}

/* The same for the last `depth` values of k, which fill no square. */
static void TT_ISA(chain_rest)(float *sums, const float *x, const char *at, const size_t *offsets,
                               tt_dtype dtype, size_t depth) {
    vr chains = vr_load(sums, VR_LANES), square[VR_LANES];
    for (size_t first = 0; first < depth; first += VR_LANES) {
        size_t n = TT_MIN(depth - first, (size_t)VR_LANES);
        for (size_t i = 0; i < VR_LANES; i++) {
            const void *row = at + offsets[i];
            float wide[VR_LANES] = {0};
            for (size_t k = 0; dtype != TT_FLOAT32 && k < n; k++)
                wide[k] = tt_widen_half(((const uint16_t *)row)[first + k], dtype);
            square[i] = vr_load(dtype == TT_FLOAT32 ? (const float *)row + first : wide, n);
        }
        vr_transpose(square);
        for (size_t k = 0; k < n; k++)
            chains = vr_fma(vr_set(x[first + k]), square[k], chains);
    }
    vr_store(sums, chains, VR_LANES);
}

/* sums[VF_LANES] = one chain for each row. The CPU cannot foresee so many short runs, so the rows
 * that come next are asked for meanwhile, in the order of memory from `ahead` on. */
TT_INLINE void TT_ISA(chain_block)(float *sums, const float *x, const char *at,
                                   const size_t *offsets, tt_dtype dtype, size_t depth,
                                   uintptr_t ahead) {
    enum { LINE = 64 };
    size_t step = TT_ISA(chain_step)(dtype), k = 0;
    size_t step_bytes = step * (dtype == TT_FLOAT32 ? sizeof(float) : sizeof(uint16_t));
    vr chains[VF_PARTS];
    TT_EACH_PART (g)
        chains[g] = vr_set(0);
    for (; k + step <= depth; k += step, at += step_bytes) {
        TT_UNROLL
        for (size_t line = 0; line < VF_LANES * step_bytes / LINE; line++, ahead += LINE)
            __builtin_prefetch((const void *)ahead, 0, 2);
        TT_EACH_PART (g)
            chains[g] = TT_ISA(chain_square)(chains[g], x + k, at, offsets + g * VR_LANES, dtype);
    }
    TT_EACH_PART (g)
        vr_store(sums + g * VR_LANES, chains[g], VR_LANES);
    for (size_t row = 0; k < depth && row < VF_LANES; row += VR_LANES)
        TT_ISA(chain_rest)(sums + row, x + k, at, offsets + row, dtype, depth - k);
}

/* A short block repeats its last row. */
static void TT_ISA(chains)(float *sums, const float *x, const tt_dense_rows *rows, size_t span) {
    size_t size = tt_dtype_bytes(rows->dtype, 1), row_bytes = rows->depth * size;
    for (size_t first = 0; first < rows->count; first += VF_LANES) {
        size_t count = TT_MIN(rows->count - first, (size_t)VF_LANES), offsets[VF_LANES];
        for (size_t i = 0; i < VF_LANES; i++)
            offsets[i] = TT_MIN(i, count - 1) * row_bytes;
        const char *block = (const char *)rows->data + first * row_bytes;
        for (size_t k = 0; k < rows->depth; k += span) {
            float part[VF_LANES];
            const char *at = block + k * size;
            size_t depth = TT_MIN(span, rows->depth - k);
            uintptr_t ahead = (uintptr_t)block + VF_LANES * (row_bytes + k * size);
            if (rows->dtype == TT_BFLOAT16)
                TT_ISA(chain_block)(part, x + k, at, offsets, TT_BFLOAT16, depth, ahead);
            else if (rows->dtype == TT_FLOAT16)
                TT_ISA(chain_block)(part, x + k, at, offsets, TT_FLOAT16, depth, ahead);
            else
                TT_ISA(chain_block)(part, x + k, at, offsets, TT_FLOAT32, depth, ahead);
            for (size_t i = 0; i < count; i++)
                sums[first + i] = k ? part[i] + sums[first + i] : part[i];
        }
    }
}

static void TT_ISA(softmax_of_one)(float *scores, size_t keys, float scale) {
    vf lowest = vf_set(-FLT_MAX), largest = lowest;
    for (size_t i = 0; i < keys; i += VF_LANES) {
        vf score = vf_mul(vf_load(scores + i, keys - i), vf_set(scale));
        vf_store(scores + i, score, keys - i);
        largest = vf_max(vf_keep_first(score, keys - i, lowest), largest);
    }
    largest = vf_set(vf_largest(largest));
    for (size_t i = 0; i < keys; i += VF_LANES) {
        vf power = TT_ISA(attention_power)(vf_sub(vf_load(scores + i, keys - i), largest));
        vf_store(scores + i, power, keys - i);
    }
    float sum = 0;
    for (size_t i = 0; i < keys; i++)
        sum += scores[i];
    vf inverse = vf_set(sum == 0 ? 0 : 1 / sum);
    for (size_t i = 0; i < keys; i += VF_LANES)
        vf_store(scores + i, vf_mul(vf_load(scores + i, keys - i), inverse), keys - i);
}

static const tt_decode_kernels TT_ISA(decode_kernels) = {
    .chains = TT_ISA(chains),
    .softmax = TT_ISA(softmax_of_one),
};
