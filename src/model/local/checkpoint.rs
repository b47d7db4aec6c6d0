//! The files of a model, from a folder or from the Hub.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::Diagnostic;
use crate::hub::Repository;

pub struct Checkpoint {
    pub name: String,
    /// Absent when the name is a folder.
    repository: Option<Repository>,
}

impl Checkpoint {
    /// `landmark` is a file that it must have.
    pub async fn find(name: &str, landmark: &str) -> Result<Self> {
        let repository = if Path::new(name).is_dir() {
            None
        } else {
            Some(Repository::open(name, landmark).await?)
        };
        Ok(Self { name: name.into(), repository })
    }

    pub async fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        match &self.repository {
            Some(repository) => repository.file(file).await,
            None => Ok(Some(Path::new(&self.name).join(file)).filter(|path| path.exists())),
        }
    }

    pub async fn required(&self, file: &str) -> Result<PathBuf> {
        self.optional(file)
            .await?
            .ok_or_else(|| self.unusable(format!("it has no `{file}`")).into())
    }

    /// A JSON file, read as an empty object if it is absent.
    pub async fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        let text = self.optional(file).await?.map(fs_err::read_to_string).transpose()?;
        serde_json::from_str(text.as_deref().unwrap_or("{}"))
            .map_err(|error| self.unusable(format!("`{file}`: {error}")).into())
    }

    /// The one file of weights, or all the shards.
    pub async fn weights(&self) -> Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Index {
            #[serde(default)]
            weight_map: HashMap<String, String>,
        }

        let index: Index = self.json("model.safetensors.index.json").await?;
        let mut names: BTreeSet<_> = index.weight_map.into_values().collect();
        if names.is_empty() {
            names.insert("model.safetensors".into());
        }
        let mut paths = Vec::new();
        for name in names {
            paths.push(self.required(&name).await?);
        }
        Ok(paths)
    }

    pub fn unusable(&self, cause: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::bad_input(format!("the embedded engine cannot run `{}`: {cause}", self.name)).hint(
            "it runs Llama-family, Qwen2 and Qwen3 chat models in safetensors; serve others with vLLM or llama.cpp, \
             and use `bestofn openai generate --base-url`",
        )
    }
}
