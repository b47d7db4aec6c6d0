//! The product of a few rows with a matrix of weights, which is nearly all the work of decoding.
//!
//! Its speed is that of reading the weights from memory. A general matrix product needs them in
//! 32 bits, and copies them on every call. This reads them once, in the 16 bits that they came in.

use candle_core::{DType, Device, Result, Tensor};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// A multiple of every vector width.
const LANES: usize = 16;
const PAIRS_PER_TASK: usize = 32;
/// A `bfloat16` is the upper half of a float.
const UPPER: u32 = 0xffff_0000;

pub enum Linear {
    /// Each word holds two `bfloat16` weights: those of two neighbouring outputs for one input.
    Paired {
        words: Vec<u32>,
        width: usize,
    },
    General(Tensor),
}

impl Linear {
    /// From `(outputs, width)`. No precision is lost.
    pub fn new(weights: &Tensor) -> Result<Self> {
        let ((outputs, width), floats) = (weights.dims2()?, weights.to_dtype(DType::F32)?);
        if weights.dtype() != DType::BF16 || width % LANES != 0 || outputs % 2 != 0 {
            return Ok(Self::General(floats));
        }
        let floats: Vec<f32> = floats.flatten_all()?.to_vec1()?;
        let mut words = Vec::with_capacity(floats.len() / 2);
        for (even, odd) in floats.chunks(2 * width).map(|pair| pair.split_at(width)) {
            words.extend(
                even.iter().zip(odd).map(|(even, odd)| even.to_bits() >> 16 | odd.to_bits()),
            );
        }
        Ok(Self::Paired { words, width })
    }

    /// From `(rows, width)` to `(rows, outputs)`.
    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (words, width) = match self {
            Self::Paired { words, width } => (words, *width),
            Self::General(weights) => return input.matmul(&weights.t()?),
        };
        let (rows, outputs) = (input.dim(0)?, 2 * words.len() / width);
        let input: &[f32] = &input.reshape(rows * width)?.to_vec1()?;
        // By output and then by row, so that each task writes one stretch of it.
        let mut product = vec![0.0; outputs * rows];
        let tasks = product
            .par_chunks_mut(PAIRS_PER_TASK * 2 * rows)
            .zip(words.par_chunks(PAIRS_PER_TASK * width));
        tasks.for_each(|(product, words)| {
            Arch::new().dispatch(Task { input, words, product, width });
        });
        Tensor::from_vec(product, (outputs, rows), &Device::Cpu)?.t()?.contiguous()
    }
}

struct Task<'a> {
    input: &'a [f32],
    words: &'a [u32],
    product: &'a mut [f32],
    width: usize,
}

#[expect(clippy::inline_always, reason = "only inlined code gets the detected CPU features")]
impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { input, words, product, width } = self;
        let rows = input.len() / width;
        for (words, product) in words.chunks(width).zip(product.chunks_mut(2 * rows)) {
            let mut row = 0;
            while row < rows {
                let (input, product) = (&input[row * width..], &mut product[row..]);
                row += match rows - row {
                    1 => tile::<S, 1>(simd, input, words, product, rows),
                    2 => tile::<S, 2>(simd, input, words, product, rows),
                    3 => tile::<S, 3>(simd, input, words, product, rows),
                    _ => tile::<S, 4>(simd, input, words, product, rows),
                };
            }
        }
    }
}

/// Multiplies the first `ROWS` rows of the input by one pair of outputs, and returns `ROWS`.
#[expect(clippy::inline_always, reason = "only inlined code gets the detected CPU features")]
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    simd: S,
    input: &[f32],
    words: &[u32],
    product: &mut [f32],
    stride: usize,
) -> usize {
    let (input, words) = (S::as_simd_f32s(input).0, S::as_simd_u32s(words).0);
    let input: [_; ROWS] = std::array::from_fn(|row| &input[row * words.len()..][..words.len()]);
    let mut sums = [[simd.splat_f32s(0.0); ROWS]; 2];
    for (step, &word) in words.iter().enumerate() {
        let pair = [
            simd.wrapping_dyn_shl_u32s(word, simd.splat_u32s(16)),
            simd.and_u32s(word, simd.splat_u32s(UPPER)),
        ];
        for (sums, weights) in sums.iter_mut().zip(pair) {
            for (sum, input) in sums.iter_mut().zip(input) {
                *sum = simd.mul_add_e_f32s(simd.transmute_f32s_u32s(weights), input[step], *sum);
            }
        }
    }
    for (output, sums) in sums.into_iter().enumerate() {
        for (row, sum) in sums.into_iter().enumerate() {
            product[output * stride + row] = simd.reduce_sum_f32s(sum);
        }
    }
    ROWS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_general_product() -> Result<()> {
        let matrix = |rows: u16| {
            Tensor::arange(0.0, f32::from(rows * 32), &Device::Cpu)?.sin()?.reshape(((), 32))
        };
        let weights = matrix(70)?.to_dtype(DType::BF16)?;
        let (paired, general) =
            (Linear::new(&weights)?, Linear::new(&weights.to_dtype(DType::F32)?)?);
        assert!(matches!((&paired, &general), (Linear::Paired { .. }, Linear::General(_))));
        for rows in 1..=9 {
            let error = (paired.apply(&matrix(rows)?)? - general.apply(&matrix(rows)?)?)?;
            assert!(error.abs()?.max_all()?.to_scalar::<f32>()? < 1e-4);
        }
        Ok(())
    }
}
