//! Choosing the next token from its logits.

use crate::model::Sampling;

/// Tokens less likely than this, next to the best, cannot matter, and need not be sorted.
const NEGLIGIBLE: f64 = 1e-9;

/// Applies the temperature, then `top_k`, then `top_p`. `draw` is uniform in `0..1`.
pub fn choose(logits: &[f32], sampling: &Sampling, draw: f64) -> u32 {
    let tokens = || (0..).zip(logits.iter().copied().map(f64::from));
    let (best, highest) = tokens().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    let temperature = sampling.temperature.unwrap_or(1.0);
    if temperature == 0.0 {
        return best;
    }
    let floor = highest + NEGLIGIBLE.ln() * temperature;
    let weigh = |(token, logit): (u32, f64)| (token, ((logit - highest) / temperature).exp());
    let mut weights: Vec<_> = tokens().filter(|(_, logit)| *logit > floor).map(weigh).collect();
    weights.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    weights.truncate(sampling.top_k.filter(|&k| k > 0).map_or(usize::MAX, |k| k as usize));

    let mut total = 0.0;
    for (_, weight) in &mut weights {
        total += *weight;
        *weight = total;
    }
    let reaching = |mass: f64| weights.get(weights.partition_point(|(_, sum)| *sum < mass));
    let nucleus = reaching(total * sampling.top_p.unwrap_or(1.0)).map_or(total, |(_, sum)| *sum);
    reaching(nucleus * draw).map_or(best, |(token, _)| *token)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100 evenly spread draws give each token.
    fn counts(sampling: &Sampling) -> [u32; 3] {
        let logits = [0.2_f32, 0.5, 0.3].map(f32::ln);
        let mut counts = [0; 3];
        for draw in 0..100 {
            counts[choose(&logits, sampling, (f64::from(draw) + 0.5) / 100.0) as usize] += 1;
        }
        counts
    }

    #[test]
    fn each_setting_shapes_the_distribution() {
        let plain = Sampling::default;
        assert_eq!(counts(&plain()), [20, 50, 30]);
        assert_eq!(counts(&Sampling { temperature: Some(0.0), ..plain() }), [0, 100, 0]);
        assert_eq!(counts(&Sampling { temperature: Some(0.5), ..plain() }), [11, 66, 23]);
        assert_eq!(counts(&Sampling { top_k: Some(1), ..plain() }), [0, 100, 0]);
        assert_eq!(counts(&Sampling { top_p: Some(0.7), ..plain() })[0], 0);
    }
}
