//! The Llama network, with 32-bit arithmetic.
//!
//! Activations have one row per token. In a batch every row is at the same position, since all
//! the samples of a prompt start together, so no padding is needed.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Context;
use candle_core::{D, DType, Device, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;

use super::config::Config;
use super::linear::Linear;

/// A prompt is read this many tokens at a time, which bounds the attention matrix.
const PROMPT_CHUNK: usize = 256;

pub struct Llama {
    pub config: Config,
    frequencies: Vec<f64>,
    embedding: Tensor,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Linear,
}

struct Layer {
    attention_norm: Tensor,
    /// The query, key and value projections, stacked.
    qkv: Linear,
    output: Linear,
    mlp_norm: Tensor,
    /// The gate and up projections, stacked.
    gate_up: Linear,
    down: Linear,
}

/// The keys and values so far, for each layer, as `(rows, kv heads, positions, head size)`.
pub struct Cache {
    layers: Vec<Option<(Tensor, Tensor)>>,
    positions: usize,
}

impl Cache {
    /// Keeps these rows, in this order. A row may be repeated.
    pub fn select(&mut self, rows: &[u32]) -> Result<()> {
        let rows = Tensor::new(rows, &Device::Cpu)?;
        for (keys, values) in self.layers.iter_mut().flatten() {
            (*keys, *values) = (keys.index_select(&rows, 0)?, values.index_select(&rows, 0)?);
        }
        Ok(())
    }
}

impl Llama {
    pub fn load(config: Config, files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut tensors = HashMap::new();
        for file in files {
            tensors.extend(candle_core::safetensors::load(file, &Device::Cpu)?);
        }
        let mut take = |name: &str| -> anyhow::Result<Tensor> {
            let tensor = tensors.remove(&format!("{name}.weight"));
            tensor.with_context(|| format!("its weights lack `{name}`"))
        };
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            let mut stack = |names: &[&str]| -> anyhow::Result<Tensor> {
                let parts = names.iter().map(|name| take(&format!("model.layers.{index}.{name}")));
                Ok(Tensor::cat(&parts.collect::<anyhow::Result<Vec<_>>>()?, 0)?)
            };
            layers.push(Layer {
                attention_norm: stack(&["input_layernorm"])?.to_dtype(DType::F32)?,
                qkv: Linear::new(&stack(&[
                    "self_attn.q_proj",
                    "self_attn.k_proj",
                    "self_attn.v_proj",
                ])?)?,
                output: Linear::new(&stack(&["self_attn.o_proj"])?)?,
                mlp_norm: stack(&["post_attention_layernorm"])?.to_dtype(DType::F32)?,
                gate_up: Linear::new(&stack(&["mlp.gate_proj", "mlp.up_proj"])?)?,
                down: Linear::new(&stack(&["mlp.down_proj"])?)?,
            });
        }
        let embedding = take("model.embed_tokens")?;
        // Without a head of its own, the model's embeddings are tied.
        let head = Linear::new(&take("lm_head").unwrap_or_else(|_| embedding.clone()))?;
        let norm = take("model.norm")?.to_dtype(DType::F32)?;
        let frequencies = config.rope_frequencies().map_err(anyhow::Error::msg)?;
        Ok(Self { config, frequencies, embedding, layers, norm, head })
    }

    /// Reads a prompt, and returns the logits of the next token with the cache of one row.
    pub fn read_prompt(&self, tokens: &[u32]) -> Result<(Vec<f32>, Cache)> {
        let mut cache = Cache { layers: vec![None; self.layers.len()], positions: 0 };
        let mut logits = Vec::new();
        for chunk in tokens.chunks(PROMPT_CHUNK) {
            let hidden = self.forward(chunk, 1, &mut cache)?;
            logits = self.logits(&hidden.narrow(0, chunk.len() - 1, 1)?)?.concat();
        }
        Ok((logits, cache))
    }

    /// Takes one token for each row of the cache, and returns each row's next logits.
    pub fn step(&self, tokens: &[u32], cache: &mut Cache) -> Result<Vec<Vec<f32>>> {
        self.logits(&self.forward(tokens, tokens.len(), cache)?)
    }

    fn logits(&self, hidden: &Tensor) -> Result<Vec<Vec<f32>>> {
        self.head.apply(&rms_norm(hidden, &self.norm, self.config.rms_norm_eps)?)?.to_vec2()
    }

    fn forward(&self, tokens: &[u32], rows: usize, cache: &mut Cache) -> Result<Tensor> {
        let span = Span::new(self, rows, cache.positions, tokens.len() / rows)?;
        let epsilon = self.config.rms_norm_eps;
        let mut hidden = self
            .embedding
            .index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?
            .to_dtype(DType::F32)?;
        for (layer, past) in self.layers.iter().zip(&mut cache.layers) {
            let projected = layer.qkv.apply(&rms_norm(&hidden, &layer.attention_norm, epsilon)?)?;
            hidden = (hidden + layer.output.apply(&self.attend(&projected, &span, past)?)?)?;
            let gate_up = layer.gate_up.apply(&rms_norm(&hidden, &layer.mlp_norm, epsilon)?)?;
            let halves = gate_up.chunk(2, 1)?;
            hidden = (hidden + layer.down.apply(&(halves[0].silu()? * &halves[1])?)?)?;
        }
        cache.positions += span.length;
        Ok(hidden)
    }

    fn attend(
        &self,
        qkv: &Tensor,
        span: &Span,
        past: &mut Option<(Tensor, Tensor)>,
    ) -> Result<Tensor> {
        let Span { rows, length, .. } = *span;
        let (heads, kv_heads, size) =
            (self.config.num_attention_heads, self.config.kv_heads(), self.config.head_size());
        let by_head = qkv.reshape((rows, length, heads + 2 * kv_heads, size))?.transpose(1, 2)?;
        let take = |first, count| by_head.narrow(1, first, count)?.contiguous();
        let queries = rope(&take(0, heads)?, &span.cos, &span.sin)?;
        let mut keys = rope(&take(heads, kv_heads)?, &span.cos, &span.sin)?;
        let mut values = take(heads + kv_heads, kv_heads)?;
        if let Some((past_keys, past_values)) = past.take() {
            keys = Tensor::cat(&[past_keys, keys], 2)?;
            values = Tensor::cat(&[past_values, values], 2)?;
        }
        // The query heads that share a key head become extra rows, so keys are never repeated.
        let queries = (queries.reshape((rows, kv_heads, (), size))? / (size as f64).sqrt())?;
        let mut scores = queries.matmul(&keys.t()?)?;
        if let Some(mask) = &span.mask {
            let by_query = scores.reshape(((), length, scores.dim(D::Minus1)?))?;
            scores = by_query.broadcast_add(mask)?.reshape(scores.shape())?;
        }
        let mixed = softmax_last_dim(&scores)?.matmul(&values)?;
        *past = Some((keys, values));
        mixed.reshape((rows, heads, length, size))?.transpose(1, 2)?.reshape((rows * length, ()))
    }
}

/// The positions that one forward pass covers.
struct Span {
    rows: usize,
    length: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides later positions from earlier ones. A single position needs none.
    mask: Option<Tensor>,
}

impl Span {
    fn new(model: &Llama, rows: usize, start: usize, length: usize) -> Result<Self> {
        let end = start + length;
        let angles =
            (start..end).flat_map(|at| model.frequencies.iter().map(move |turn| at as f64 * turn));
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((length, ()))?;
        let hidden = (start..end)
            .flat_map(|at| (0..end).map(move |key| if key > at { f32::NEG_INFINITY } else { 0.0 }));
        let mask =
            (length > 1).then(|| Tensor::from_iter(hidden, &Device::Cpu)?.reshape((length, end)));
        let (cos, sin) = (angles.cos()?.to_dtype(DType::F32)?, angles.sin()?.to_dtype(DType::F32)?);
        Ok(Self { rows, length, cos, sin, mask: mask.transpose()? })
    }
}
