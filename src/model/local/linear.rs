//! The product of a few rows with a large matrix, which is nearly all the work of decoding.
//!
//! A general matrix product first copies the weights into its own layout. With a handful of rows
//! that copy takes several times as long as the arithmetic, so this reads them where they lie.

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// With more rows than this, the copy pays for itself.
const FEW_ROWS: usize = 64;
/// A multiple of every vector width.
const LANES: usize = 16;
/// Rows of weights that are multiplied together, to share each load of the input.
const TILE: usize = 2;
const TILES_PER_TASK: usize = 32;

/// `input · weightsᵀ`, for `(rows, width)` and `(outputs, width)`.
pub fn linear(input: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let ((rows, width), (outputs, weights_width)) = (input.dims2()?, weights.dims2()?);
    if rows > FEW_ROWS || width != weights_width || width % LANES != 0 || outputs % TILE != 0 {
        return input.matmul(&weights.t()?);
    }
    input.contiguous()?.apply_op2_no_bwd(weights, &Transposed)?.t()?.contiguous()
}

/// Yields `(outputs, rows)`, so that each thread writes one stretch of it.
struct Transposed;

impl CustomOp2 for Transposed {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        of_input: &Layout,
        weights: &CpuStorage,
        of_weights: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let ((rows, width), (outputs, _)) =
            (of_input.shape().dims2()?, of_weights.shape().dims2()?);
        let (input, weights) = (values(input, of_input)?, values(weights, of_weights)?);
        let mut product = vec![0.0; outputs * rows];
        let (arch, task) = (Arch::new(), TILE * TILES_PER_TASK);
        let tasks = product.par_chunks_mut(task * rows).zip(weights.par_chunks(task * width));
        tasks.for_each(|(product, weights)| arch.dispatch(Task { input, weights, product, width }));
        Ok((CpuStorage::F32(product), (outputs, rows).into()))
    }
}

fn values<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else {
        candle_core::bail!("a matrix is not contiguous")
    };
    Ok(&storage.as_slice()?[start..end])
}

struct Task<'a> {
    input: &'a [f32],
    weights: &'a [f32],
    product: &'a mut [f32],
    width: usize,
}

#[expect(clippy::inline_always, reason = "only inlined code gets the detected CPU features")]
impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { input, weights, product, width } = self;
        let rows = input.len() / width;
        for (weights, product) in weights.chunks(TILE * width).zip(product.chunks_mut(TILE * rows))
        {
            let mut row = 0;
            while row < rows {
                let (input, product) = (&input[row * width..], &mut product[row..]);
                row += match rows - row {
                    1 => tile::<S, 1>(simd, input, weights, product, rows),
                    2 => tile::<S, 2>(simd, input, weights, product, rows),
                    3 => tile::<S, 3>(simd, input, weights, product, rows),
                    _ => tile::<S, 4>(simd, input, weights, product, rows),
                };
            }
        }
    }
}

/// Multiplies the first `ROWS` rows of the input by one tile of weights, and returns `ROWS`.
#[expect(clippy::inline_always, reason = "only inlined code gets the detected CPU features")]
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    simd: S,
    input: &[f32],
    weights: &[f32],
    product: &mut [f32],
    stride: usize,
) -> usize {
    let width = weights.len() / TILE;
    let (input, weights) = (S::as_simd_f32s(input).0, S::as_simd_f32s(weights).0);
    let steps = width / S::F32_LANES;
    let input: [_; ROWS] = std::array::from_fn(|row| &input[row * steps..][..steps]);
    let weights: [_; TILE] = std::array::from_fn(|row| &weights[row * steps..][..steps]);
    let mut sums = [[simd.splat_f32s(0.0); ROWS]; TILE];
    for step in 0..steps {
        for (sums, weights) in sums.iter_mut().zip(weights) {
            for (sum, input) in sums.iter_mut().zip(input) {
                *sum = simd.mul_add_e_f32s(weights[step], input[step], *sum);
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
    fn matches_the_general_product() {
        let matrix = |rows: u16| {
            Tensor::arange(0.0, f32::from(rows * 32), &candle_core::Device::Cpu)?
                .sin()?
                .reshape(((), 32))
        };
        for rows in 1..=9 {
            let (input, weights) = (matrix(rows).unwrap(), matrix(70).unwrap());
            let error =
                linear(&input, &weights).unwrap() - input.matmul(&weights.t().unwrap()).unwrap();
            assert!(
                error.unwrap().abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap() < 1e-4
            );
        }
    }
}
