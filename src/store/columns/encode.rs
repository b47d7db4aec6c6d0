//! Pools to columns.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, ListArray, StringArray,
    StringBuilder, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;

use crate::pool::{Candidate, Json, Pool};
use crate::store::schema::{TIME_ZONE, element, score_fields};

/// One row per candidate, with the columns in the order of the schema.
pub fn encode(pools: &[Arc<Pool>]) -> Vec<ArrayRef> {
    let json: Vec<_> = pools.iter().map(|p| (Json::of(&p.problem), Json::of(&p.facts))).collect();
    let rows = pools.iter().zip(&json).flat_map(|(pool, (problem, facts))| {
        pool.candidates.iter().map(move |candidate| Row { pool, problem, facts, candidate })
    });
    let table = Table(rows.collect());
    let created_at = table.candidates().map(|c| c.created_at.timestamp_micros());
    vec![
        table.text(|row| Some(&row.pool.problem.key.id)),
        table.text(|row| Some(&row.pool.problem.key.split)),
        table.text(|row| row.pool.problem.question.text()),
        table.text(|row| row.pool.problem.evidence.answer.as_deref()),
        table.long(|row| Some(row.pool.idx)),
        table.text(|row| Some(row.problem.text())),
        table.text(|row| Some(row.facts.text())),
        table.int(|c| Some(c.idx)),
        table.text(|row| Some(row.candidate.origin.into())),
        table.int(|c| Some(c.step)),
        Arc::new(table.candidates().map(|c| Some(c.superseded)).collect::<BooleanArray>()),
        table.int(|c| c.replaces),
        table.text(|row| Some(row.candidate.status.into())),
        table.text(|row| row.candidate.error.as_deref()),
        table.text(|row| row.candidate.response.as_deref()),
        table.text(|row| row.candidate.reasoning.as_deref()),
        table.text(|row| row.candidate.answer.as_deref()),
        table.int(|c| c.answer_group),
        table.text(|row| row.candidate.messages.as_ref().map(Json::text)),
        table.text(|row| row.candidate.request.as_ref().map(Json::text)),
        table.text(|row| row.candidate.strategy.as_deref()),
        table.text(|row| row.candidate.verdict().map(Into::into)),
        table.text(|row| Some(&row.candidate.check.as_ref()?.verifier)),
        table.text(|row| row.candidate.check.as_ref()?.detail.as_deref()),
        table.text(|row| row.candidate.rejected_stage.as_deref()),
        table.text(|row| row.candidate.refusal.map(Into::into)),
        table.scores(),
        table.selected_by(),
        table.text(|row| row.candidate.details.as_ref().map(Json::text)),
        table.text(|row| row.candidate.provider.as_deref()),
        table.text(|row| row.candidate.model.as_deref()),
        table.long(|row| Some(row.candidate.tokens?.input)),
        table.long(|row| Some(row.candidate.tokens?.cached)),
        table.long(|row| Some(row.candidate.tokens?.output)),
        table.long(|row| Some(row.candidate.tokens?.reasoning)),
        table.long(|row| row.candidate.latency_ms),
        Arc::new(table.candidates().map(|c| c.cost_usd).collect::<Float64Array>()),
        Arc::new(TimestampMicrosecondArray::from_iter_values(created_at).with_timezone(TIME_ZONE)),
    ]
}

struct Row<'a> {
    pool: &'a Pool,
    problem: &'a Json,
    facts: &'a Json,
    candidate: &'a Candidate,
}

struct Table<'a>(Vec<Row<'a>>);

impl<'a> Table<'a> {
    fn candidates(&self) -> impl Iterator<Item = &'a Candidate> {
        self.0.iter().map(|row| row.candidate)
    }

    fn text(&self, cell: fn(&Row<'a>) -> Option<&'a str>) -> ArrayRef {
        let bytes = self.0.iter().filter_map(cell).map(str::len).sum();
        let mut column = StringBuilder::with_capacity(self.0.len(), bytes);
        column.extend(self.0.iter().map(cell));
        Arc::new(column.finish())
    }

    fn int(&self, cell: fn(&Candidate) -> Option<u32>) -> ArrayRef {
        let cells = self.candidates().map(|c| cell(c).map(u32::cast_signed));
        Arc::new(cells.collect::<Int32Array>())
    }

    fn long(&self, cell: fn(&Row<'a>) -> Option<u64>) -> ArrayRef {
        let cells = self.0.iter().map(|row| cell(row)?.try_into().ok());
        Arc::new(cells.collect::<Int64Array>())
    }

    fn scores(&self) -> ArrayRef {
        let scores = || self.candidates().flat_map(|c| &c.scores);
        let names: StringArray = scores().map(|score| Some(&score.name)).collect();
        let values: Float64Array = scores().map(|score| score.value).collect();
        let items = StructArray::new(score_fields(), vec![Arc::new(names), Arc::new(values)], None);
        self.list(Arc::new(items), |c| c.scores.len())
    }

    fn selected_by(&self) -> ArrayRef {
        let names: StringArray = self.candidates().flat_map(|c| &c.selected_by).map(Some).collect();
        self.list(Arc::new(names), |c| c.selected_by.len())
    }

    fn list(&self, items: ArrayRef, length: fn(&Candidate) -> usize) -> ArrayRef {
        let offsets = OffsetBuffer::from_lengths(self.candidates().map(length));
        Arc::new(ListArray::new(element(items.data_type().clone()), offsets, items, None))
    }
}
