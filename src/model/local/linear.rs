//! The product of a few rows with a matrix of weights, which is nearly all the work of decoding.
//!
//! Candle's product needs the weights in 32 bits, and copies them on every call. This one reads them
//! once, in the bits that they are stored in. Each sum is taken in the same order whatever rows are
//! beside it, so a sample is the same in any batch.
#![expect(clippy::inline_always, reason = "only inlined code gets the detected CPU features")]

use candle_core::{DType, Device, Result, Tensor};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// Weights are kept in panels of this many outputs, input by input.
const PANEL: usize = 16;
/// The sums of this many rows of a panel fill the registers of AVX2.
const TILE: usize = 6;
const PANELS_PER_TASK: usize = 4;

type Lanes = [f32; PANEL];

pub struct Linear {
    panels: Panels,
    width: usize,
    outputs: usize,
    /// For each output.
    scales: Option<Vec<f32>>,
    bias: Option<Vec<f32>>,
}

enum Panels {
    Floats(Vec<Lanes>),
    /// A `bfloat16` is the upper half of a float, so a word holds two.
    Halves(Vec<[u32; PANEL / 2]>),
    Bytes(Vec<[i8; PANEL]>),
}

/// The weights of one input for a panel's outputs.
trait Weights: Copy + Sync {
    fn widen(self) -> Lanes;
}

impl Weights for Lanes {
    #[inline(always)]
    fn widen(self) -> Lanes {
        self
    }
}

impl Weights for [u32; PANEL / 2] {
    #[inline(always)]
    fn widen(self) -> Lanes {
        let mut lanes = [0.0; PANEL];
        for at in 0..PANEL / 2 {
            lanes[at] = f32::from_bits(self[at] << 16);
            lanes[at + PANEL / 2] = f32::from_bits(self[at] & 0xffff_0000);
        }
        lanes
    }
}

impl Weights for [i8; PANEL] {
    #[inline(always)]
    fn widen(self) -> Lanes {
        let mut lanes = [0.0; PANEL];
        for at in 0..PANEL {
            lanes[at] = self[at].into();
        }
        lanes
    }
}

impl Linear {
    /// From `(outputs, width)`. Unless it is quantized, no precision is lost.
    pub fn new(weights: &Tensor, bias: Option<Vec<f32>>, is_quantized: bool) -> Result<Self> {
        let (outputs, width) = weights.dims2()?;
        let floats: Vec<f32> = weights.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?;
        let largest =
            |row: &[f32]| row.iter().fold(f32::MIN_POSITIVE, |most, it| it.abs().max(most));
        let scales: Option<Vec<_>> =
            is_quantized.then(|| floats.chunks(width).map(|row| largest(row) / 127.0).collect());
        let lanes = (0..outputs.div_ceil(PANEL) * width).into_par_iter().map(|at| -> Lanes {
            std::array::from_fn(|lane| {
                let output = at / width * PANEL + lane;
                let scale = scales.as_ref().and_then(|scales| scales.get(output)).unwrap_or(&1.0);
                floats.get(output * width + at % width).map_or(0.0, |weight| weight / scale)
            })
        });
        #[expect(clippy::cast_possible_truncation, reason = "the scales make them fit")]
        let panels = match weights.dtype() {
            _ if is_quantized => {
                Panels::Bytes(lanes.map(|lanes| lanes.map(|it| it.round() as i8)).collect())
            }
            DType::BF16 => {
                let pair = |lanes: Lanes| {
                    std::array::from_fn(|at| {
                        lanes[at].to_bits() >> 16 | lanes[at + PANEL / 2].to_bits()
                    })
                };
                Panels::Halves(lanes.map(pair).collect())
            }
            _ => Panels::Floats(lanes.collect()),
        };
        Ok(Self { panels, width, outputs, scales, bias })
    }

    /// From `(rows, width)` to `(rows, outputs)`.
    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (rows, width, outputs) = (input.dim(0)?, self.width, self.outputs);
        let input: Vec<f32> = input.reshape(rows * width)?.to_vec1()?;
        // Tiles of even height, each stored input by input.
        let height = rows.div_ceil(rows.div_ceil(TILE));
        let mut tiles = vec![0.0; input.len()];
        for (tile, rows) in tiles.chunks_mut(height * width).zip(input.chunks(height * width)) {
            for (row, values) in rows.chunks(width).enumerate() {
                tile[row..]
                    .iter_mut()
                    .step_by(rows.len() / width)
                    .zip(values)
                    .for_each(|(slot, value)| *slot = *value);
            }
        }
        let shape = Shape { width, rows, height };
        let sums = match &self.panels {
            Panels::Floats(panels) => shape.product(panels, &tiles),
            Panels::Halves(panels) => shape.product(panels, &tiles),
            Panels::Bytes(panels) => shape.product(panels, &tiles),
        };
        let mut product = Vec::with_capacity(rows * outputs + PANEL);
        for row in 0..rows {
            sums[row..].iter().step_by(rows).for_each(|lanes| product.extend_from_slice(lanes));
            product.truncate((row + 1) * outputs);
            let own = &mut product[row * outputs..];
            own.iter_mut()
                .zip(self.scales.as_deref().unwrap_or_default())
                .for_each(|(sum, scale)| *sum *= scale);
            own.iter_mut()
                .zip(self.bias.as_deref().unwrap_or_default())
                .for_each(|(sum, bias)| *sum += bias);
        }
        Tensor::from_vec(product, (rows, outputs), &Device::Cpu)
    }
}

#[derive(Clone, Copy)]
struct Shape {
    width: usize,
    rows: usize,
    height: usize,
}

impl Shape {
    /// By panel and then by row, so that each task writes one stretch of it.
    fn product<W: Weights>(self, panels: &[W], tiles: &[f32]) -> Vec<Lanes> {
        let mut sums = vec![[0.0; PANEL]; panels.len() / self.width * self.rows];
        let tasks = sums
            .par_chunks_mut(PANELS_PER_TASK * self.rows)
            .zip(panels.par_chunks(PANELS_PER_TASK * self.width));
        tasks.for_each(|(sums, panels)| {
            Arch::new().dispatch(Task { shape: self, tiles, panels, sums });
        });
        sums
    }
}

struct Task<'a, W> {
    shape: Shape,
    tiles: &'a [f32],
    panels: &'a [W],
    sums: &'a mut [Lanes],
}

impl<W: Weights> WithSimd for Task<'_, W> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { shape: Shape { width, rows, height }, tiles, panels, sums } = self;
        for (panel, sums) in panels.chunks(width).zip(sums.chunks_mut(rows)) {
            for (tile, sums) in tiles.chunks(height * width).zip(sums.chunks_mut(height)) {
                match sums.len() {
                    1 => multiply::<S, W, 1>(simd, tile, panel, sums),
                    2 => multiply::<S, W, 2>(simd, tile, panel, sums),
                    3 => multiply::<S, W, 3>(simd, tile, panel, sums),
                    4 => multiply::<S, W, 4>(simd, tile, panel, sums),
                    5 => multiply::<S, W, 5>(simd, tile, panel, sums),
                    _ => multiply::<S, W, TILE>(simd, tile, panel, sums),
                }
            }
        }
    }
}

#[inline(always)]
fn multiply<S: Simd, W: Weights, const ROWS: usize>(
    simd: S,
    tile: &[f32],
    panel: &[W],
    out: &mut [Lanes],
) {
    let mut sums = [[0.0; PANEL]; ROWS];
    for (inputs, weights) in tile.as_chunks::<ROWS>().0.iter().zip(panel) {
        let weights = weights.widen();
        for row in 0..ROWS {
            let input = simd.splat_f32s(inputs[row]);
            for (sum, &weight) in
                S::as_mut_simd_f32s(&mut sums[row]).0.iter_mut().zip(S::as_simd_f32s(&weights).0)
            {
                *sum = simd.mul_add_e_f32s(weight, input, *sum);
            }
        }
    }
    out.copy_from_slice(&sums);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_general_product() -> Result<()> {
        let matrix = |rows: u16| {
            Tensor::arange(0.0, f32::from(rows * 21), &Device::Cpu)?.sin()?.reshape(((), 21))
        };
        for (dtype, is_quantized, tolerance) in
            [(DType::F32, false, 1e-4), (DType::BF16, false, 1e-4), (DType::BF16, true, 0.05)]
        {
            let weights = matrix(70)?.to_dtype(dtype)?;
            let linear = Linear::new(&weights, Some(vec![1.0; 70]), is_quantized)?;
            for rows in 1..=14 {
                let general = (matrix(rows)?.matmul(&weights.to_dtype(DType::F32)?.t()?)? + 1.0)?;
                let error = (linear.apply(&matrix(rows)?)? - general)?;
                assert!(error.abs()?.max_all()?.to_scalar::<f32>()? < tolerance);
            }
        }
        Ok(())
    }
}
