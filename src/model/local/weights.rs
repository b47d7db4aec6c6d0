//! A checkpoint's tensors, read one at a time, with any adapter merged into them.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use super::checkpoint::Checkpoint;
use super::linear::Linear;
use crate::model::{Loading, Precision};

const LONGEST_HEADER: u64 = 100 << 20;
/// What PEFT puts before the name of a tensor.
const ADAPTER_PREFIX: &str = "base_model.model.";

pub struct Weights {
    base: Tensors,
    adapter: Option<Adapter>,
    is_quantized: bool,
}

/// Where each tensor of some safetensors files lies. Candle's loader would hold a whole file twice.
struct Tensors(BTreeMap<String, (PathBuf, Place)>);

#[derive(Deserialize)]
struct Place {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

/// A LoRA adapter of PEFT. Its tensors are taken out as they are merged.
struct Adapter {
    tensors: Tensors,
    alpha: f64,
    is_rank_stabilised: bool,
}

impl Weights {
    pub async fn open(checkpoint: &Checkpoint, loading: &Loading) -> Result<Self> {
        let adapter = match &loading.adapter {
            Some(name) => {
                Some(Adapter::open(&Checkpoint::find(name, "adapter_config.json").await?).await?)
            }
            None => None,
        };
        let base = Tensors::list(checkpoint.weights().await?)
            .map_err(|error| checkpoint.unusable(format!("{error:#}")))?;
        Ok(Self { base, adapter, is_quantized: loading.weights == Precision::Int8 })
    }

    pub fn has(&self, name: &str) -> bool {
        self.base.0.contains_key(&format!("{name}.weight"))
    }

    /// In the type that it is stored in.
    pub fn stored(&self, name: &str) -> Result<Tensor> {
        self.base
            .read(&format!("{name}.weight"))?
            .with_context(|| format!("its weights lack `{name}`"))
    }

    pub fn vector(&self, name: &str) -> Result<Tensor> {
        Ok(self.stored(name)?.to_dtype(DType::F32)?)
    }

    /// These layers as one, with their outputs side by side.
    pub fn linear(&mut self, names: &[String]) -> Result<Linear> {
        let (mut parts, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            let stored = self.stored(name)?;
            parts.push(
                match self.adapter.as_mut().map(|it| it.take(name)).transpose()?.flatten() {
                    Some(change) if change.shape() != stored.shape() => {
                        bail!("the adapter is for a model of another size")
                    }
                    Some(change) => (stored.to_dtype(DType::F32)? + change)?,
                    None => stored,
                },
            );
            if let Some(own) = self.base.read(&format!("{name}.bias"))? {
                bias.extend(own.to_dtype(DType::F32)?.to_vec1::<f32>()?);
            }
        }
        if parts.iter().any(|part| part.dtype() != parts[0].dtype()) {
            parts = parts.iter().map(|part| part.to_dtype(DType::F32)).collect::<Result<_, _>>()?;
        }
        let stacked = Tensor::cat(&parts, 0)?;
        ensure!(
            bias.is_empty() || bias.len() == stacked.dim(0)?,
            "only some of `{}` have a bias",
            names.join("`, `")
        );
        Ok(Linear::new(&stacked, Some(bias).filter(|bias| !bias.is_empty()), self.is_quantized)?)
    }

    /// An adapter that is only partly applied would give wrong answers without a sign.
    pub fn finish(self) -> Result<()> {
        let unused = self.adapter.and_then(|it| it.tensors.0.into_keys().next());
        unused.map_or(Ok(()), |name| {
            bail!("the adapter changes `{name}`, which is no linear layer of this model")
        })
    }
}

impl Tensors {
    fn list(paths: Vec<PathBuf>) -> Result<Self> {
        let mut places = BTreeMap::new();
        for path in paths {
            let (mut file, mut length) = (fs_err::File::open(&path)?, [0; 8]);
            let damaged = || format!("`{}` is not a whole safetensors file", path.display());
            file.read_exact(&mut length).with_context(damaged)?;
            let (length, size) =
                (u64::from_le_bytes(length).min(LONGEST_HEADER), file.metadata()?.len());
            let mut header: HashMap<String, Value> =
                serde_json::from_reader(std::io::BufReader::new(file.take(length)))
                    .with_context(damaged)?;
            header.remove("__metadata__");
            for (name, place) in header {
                let mut place = Place::deserialize(place).with_context(damaged)?;
                place.data_offsets =
                    place.data_offsets.map(|offset| offset.saturating_add(8 + length));
                ensure!(place.data_offsets.is_sorted() && place.data_offsets[1] <= size, damaged());
                places.insert(name, (path.clone(), place));
            }
        }
        Ok(Self(places))
    }

    fn read(&self, name: &str) -> Result<Option<Tensor>> {
        let Some((path, Place { dtype, shape, data_offsets: [start, end] })) = self.0.get(name)
        else {
            return Ok(None);
        };
        let known = dtype
            .to_lowercase()
            .parse()
            .ok()
            .filter(|it| [DType::BF16, DType::F16, DType::F32].contains(it));
        let dtype = known.with_context(|| format!("`{name}` has the type `{dtype}`"))?;
        let (mut file, mut bytes) =
            (fs_err::File::open(path)?, vec![0; usize::try_from(end - start)?]);
        ensure!(
            shape.iter().try_fold(dtype.size_in_bytes(), |size, &it| size.checked_mul(it))
                == Some(bytes.len())
                && !bytes.is_empty(),
            "`{name}` does not fit its shape"
        );
        file.seek(SeekFrom::Start(*start))?;
        file.read_exact(&mut bytes)?;
        Ok(Some(Tensor::from_raw_buffer(&bytes, dtype, shape, &Device::Cpu)?))
    }
}

impl Adapter {
    async fn open(checkpoint: &Checkpoint) -> Result<Self> {
        let config: Value = checkpoint.json("adapter_config.json").await?;
        let alpha = config["lora_alpha"].as_f64().filter(|_| config["peft_type"] == "LORA");
        let alpha = alpha.ok_or_else(|| {
            checkpoint.unusable("it has no `adapter_config.json` of a LoRA adapter")
        })?;
        let is_set = |key: &&str| {
            config[key] == true
                || config[key].as_object().is_some_and(|it| !it.is_empty())
                || config[key].is_array()
        };
        if let Some(key) =
            ["use_dora", "alpha_pattern", "layer_replication", "alora_invocation_tokens"]
                .into_iter()
                .find(is_set)
        {
            return Err(checkpoint.unusable(format!("it uses `{key}`")).into());
        }
        let tensors = Tensors::list(vec![checkpoint.required("adapter_model.safetensors").await?]);
        Ok(Self {
            tensors: tensors.map_err(|error| checkpoint.unusable(error))?,
            alpha,
            is_rank_stabilised: config["use_rslora"] == true,
        })
    }

    /// What it adds to a layer's weights.
    fn take(&mut self, layer: &str) -> Result<Option<Tensor>> {
        let names = ["A", "B"].map(|half| format!("{ADAPTER_PREFIX}{layer}.lora_{half}.weight"));
        let (Some(down), Some(up)) = (self.tensors.read(&names[0])?, self.tensors.read(&names[1])?)
        else {
            return Ok(None);
        };
        self.tensors.0.retain(|name, _| !names.contains(name));
        let rank = down.dim(0)? as f64;
        let scale = self.alpha / if self.is_rank_stabilised { rank.sqrt() } else { rank };
        Ok(Some((up.to_dtype(DType::F32)?.matmul(&down.to_dtype(DType::F32)?)? * scale)?))
    }
}
