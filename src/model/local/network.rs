//! The network of Llama, Qwen2 and Qwen3, with 32-bit arithmetic.
//!
//! Activations have one row per token. The tokens of a pass may belong to any sequences, at any
//! positions, so there is no padding: only attention knows whose they are.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope_thd;
use pulp::Arch;
use rayon::prelude::*;

use super::attention::{Attend, Cache};
use super::config::Config;
use super::linear::Linear;
use super::weights::Weights;

pub struct Network {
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
    /// For each head's queries and keys, in Qwen3.
    head_norms: [Option<Tensor>; 2],
    output: Linear,
    mlp_norm: Tensor,
    /// The gate and up projections, stacked.
    gate_up: Linear,
    down: Linear,
}

/// The next tokens of one sequence.
pub struct Segment<'a> {
    pub cache: &'a mut Cache,
    pub tokens: &'a [u32],
}

impl Network {
    pub fn load(config: Config, mut weights: Weights) -> anyhow::Result<Self> {
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            let at = |name: &str| format!("model.layers.{index}.{name}");
            let [query_norm, key_norm] = ["self_attn.q_norm", "self_attn.k_norm"]
                .map(at)
                .map(|name| weights.has(&name).then(|| weights.vector(&name)).transpose());
            layers.push(Layer {
                attention_norm: weights.vector(&at("input_layernorm"))?,
                qkv: weights.linear(
                    &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"].map(at),
                )?,
                head_norms: [query_norm?, key_norm?],
                output: weights.linear(&[at("self_attn.o_proj")])?,
                mlp_norm: weights.vector(&at("post_attention_layernorm"))?,
                gate_up: weights.linear(&["mlp.gate_proj", "mlp.up_proj"].map(at))?,
                down: weights.linear(&[at("mlp.down_proj")])?,
            });
        }
        // Without a head of its own, the model's embeddings are tied.
        let head = weights.linear(&[if weights.has("lm_head") {
            "lm_head"
        } else {
            "model.embed_tokens"
        }
        .into()])?;
        let (embedding, norm) =
            (weights.stored("model.embed_tokens")?, weights.vector("model.norm")?);
        weights.finish()?;
        let frequencies = config.rope_frequencies().map_err(anyhow::Error::msg)?;
        Ok(Self { config, frequencies, embedding, layers, norm, head })
    }

    /// Adds the tokens to their caches, and returns the hidden state of each.
    pub fn forward(&self, segments: &mut [Segment]) -> Result<Tensor> {
        // For each token: its segment and its position.
        let places = segments.iter().enumerate().flat_map(|(at, it)| {
            (it.cache.length..).take(it.tokens.len()).map(move |position| (at, position))
        });
        let places: Vec<_> = places.collect();
        let angles = places.iter().flat_map(|&(_, position)| {
            self.frequencies.iter().map(move |turn| position as f64 * turn)
        });
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((places.len(), ()))?;
        let rotation = [angles.cos()?.to_dtype(DType::F32)?, angles.sin()?.to_dtype(DType::F32)?];
        let tokens =
            Tensor::from_iter(segments.iter().flat_map(|it| it.tokens).copied(), &Device::Cpu)?;
        let (mut hidden, epsilon) = (
            self.embedding.index_select(&tokens, 0)?.to_dtype(DType::F32)?,
            self.config.rms_norm_eps,
        );
        for (index, layer) in self.layers.iter().enumerate() {
            let projected = layer.qkv.apply(&rms_norm(&hidden, &layer.attention_norm, epsilon)?)?;
            let mixed =
                self.attend(index, &self.split(layer, &projected, &rotation)?, segments, &places);
            hidden = (hidden
                + layer.output.apply(&Tensor::from_vec(
                    mixed,
                    (places.len(), ()),
                    &Device::Cpu,
                )?)?)?;
            let halves =
                layer.gate_up.apply(&rms_norm(&hidden, &layer.mlp_norm, epsilon)?)?.chunk(2, 1)?;
            hidden =
                (hidden + layer.down.apply(&(halves[0].silu()? * halves[1].contiguous()?)?)?)?;
        }
        for segment in segments {
            segment.cache.length += segment.tokens.len();
        }
        Ok(hidden)
    }

    /// For each hidden state, the logits of the next token.
    pub fn logits(&self, hidden: &Tensor) -> Result<Vec<Vec<f32>>> {
        self.head.apply(&rms_norm(hidden, &self.norm, self.config.rms_norm_eps)?)?.to_vec2()
    }

    /// The queries, keys and values, by token and then by head.
    fn split(
        &self,
        layer: &Layer,
        projected: &Tensor,
        [cos, sin]: &[Tensor; 2],
    ) -> Result<[Vec<f32>; 3]> {
        let (heads, kv_heads) = (self.config.num_attention_heads, self.config.kv_heads());
        let by_head = projected.reshape((1, (), heads + 2 * kv_heads, self.config.head_size()))?;
        let turned = |first, count, norm: &Option<Tensor>| {
            let part = by_head.narrow(2, first, count)?.contiguous()?;
            let part = norm
                .as_ref()
                .map_or(Ok(part.clone()), |norm| rms_norm(&part, norm, self.config.rms_norm_eps))?;
            rope_thd(&part, cos, sin)?.flatten_all()?.to_vec1()
        };
        let values = by_head.narrow(2, heads + kv_heads, kv_heads)?.flatten_all()?.to_vec1()?;
        Ok([
            turned(0, heads, &layer.head_norms[0])?,
            turned(heads, kv_heads, &layer.head_norms[1])?,
            values,
        ])
    }

    fn attend(
        &self,
        layer: usize,
        [queries, keys, values]: &[Vec<f32>; 3],
        segments: &mut [Segment],
        places: &[(usize, usize)],
    ) -> Vec<f32> {
        let (heads, kv_heads, size) =
            (self.config.num_attention_heads, self.config.kv_heads(), self.config.head_size());
        for (at, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            segments[places[at / kv_heads].0].cache.push(
                layer * kv_heads + at % kv_heads,
                key,
                value,
            );
        }
        let mut mixed = vec![0.0; queries.len()];
        let tasks = mixed.par_chunks_mut(size).zip(queries.par_chunks(size)).enumerate();
        tasks.for_each_init(Vec::new, |scratch, (at, (mixed, query))| {
            let (segment, position) = places[at / heads];
            let entries =
                segments[segment].cache.entries(layer * kv_heads + at % heads / (heads / kv_heads));
            Arch::new().dispatch(Attend { query, entries, visible: position + 1, mixed, scratch });
        });
        mixed
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde::Deserialize;

    use super::*;
    use crate::model::local::checkpoint::Checkpoint;
    use crate::model::{Loading, Precision};

    const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/checkpoints");

    /// What `tests/support/write_checkpoints.py` got from `transformers`.
    #[derive(Deserialize)]
    struct Expected {
        tokens: Vec<u32>,
        every: usize,
        logits: Vec<Vec<f32>>,
    }

    /// The largest error. It reads two tokens as a prompt, and the rest one by one beside another sequence.
    async fn error(case: &str, model: &str, loading: Loading) -> f32 {
        let all: serde_json::Value =
            std::fs::read_to_string(format!("{FIXTURES}/expected.json")).unwrap().parse().unwrap();
        let Expected { tokens, every, logits: expected } =
            Expected::deserialize(&all[case]).unwrap();
        let checkpoint = Checkpoint::find(model, "config.json").await.unwrap();
        let config = Config::parse(&checkpoint.json("config.json").await.unwrap()).unwrap();
        let network =
            Network::load(config, Weights::open(&checkpoint, &loading).await.unwrap()).unwrap();
        let mut prompt = Cache::default();
        let hidden =
            network.forward(&mut [Segment { cache: &mut prompt, tokens: &tokens[..2] }]).unwrap();
        let mut found = network.logits(&hidden).unwrap();
        let (mut own, mut other) = (Cache::after(&Arc::new(prompt)), Cache::default());
        for token in tokens[2..].chunks(1) {
            let hidden = network
                .forward(&mut [
                    Segment { cache: &mut other, tokens: &[5] },
                    Segment { cache: &mut own, tokens: token },
                ])
                .unwrap();
            found.extend(network.logits(&hidden).unwrap().pop());
        }
        let found = found.iter().flat_map(|row| row.iter().step_by(every));
        assert_eq!(found.clone().count(), expected.concat().len());
        found
            .zip(expected.concat())
            .map(|(found, expected)| (found - expected).abs())
            .max_by(f32::total_cmp)
            .unwrap()
    }

    #[tokio::test]
    async fn tiny_models_and_an_adapter_match_transformers() {
        let at = |name| format!("{FIXTURES}/{name}");
        for name in ["llama", "qwen2", "qwen3"] {
            assert!(error(name, &at(name), Loading::default()).await < 1e-4, "{name}");
            let quantized =
                error(name, &at(name), Loading { weights: Precision::Int8, adapter: None }).await;
            assert!((1e-4..0.15).contains(&quantized), "{name}: {quantized}");
        }
        assert!(
            error(
                "adapter",
                &at("qwen3"),
                Loading { adapter: Some(at("adapter")), ..Loading::default() }
            )
            .await
                < 1e-4
        );
    }

    #[tokio::test]
    #[ignore = "needs the Hugging Face Hub"]
    async fn a_real_model_matches_transformers() {
        let name = "HuggingFaceTB/SmolLM2-135M-Instruct";
        let error = error(name, name, Loading::default()).await;
        assert!(error < 1e-3, "{error}");
    }
}
