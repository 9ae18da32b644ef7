//! Order statistics, which one disturbed round does not move.

/// Numbers in ascending order. Every statistic of none is `None`.
pub(crate) struct Sorted(Vec<f64>);

impl FromIterator<f64> for Sorted {
    fn from_iter<I: IntoIterator<Item = f64>>(numbers: I) -> Self {
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort_by(f64::total_cmp);
        Self(numbers)
    }
}

impl Sorted {
    /// The value below which this fraction lies, interpolated between neighbours.
    pub(crate) fn quantile(&self, fraction: f64) -> Option<f64> {
        let position = self.0.len().checked_sub(1)? as f64 * fraction;
        let (low, high) = (self.0[position.floor() as usize], self.0[position.ceil() as usize]);
        Some(low + (high - low) * position.fract())
    }

    pub(crate) fn median(&self) -> Option<f64> {
        self.quantile(0.5)
    }

    /// The distance from the least to the greatest, as a fraction of the median.
    pub(crate) fn spread(&self) -> Option<f64> {
        Some((self.0.last()? - self.0.first()?) / self.median()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_an_outlier_and_the_spread_shows_it() {
        let rounds = Sorted::from_iter([101.0, 20.0, 100.0, 99.0, 120.0]);
        assert_eq!((rounds.median(), rounds.spread()), (Some(100.0), Some(1.0)));
    }

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(Sorted::from_iter([4.0, 1.0, 2.0, 3.0]).median(), Some(2.5));
        assert_eq!(Sorted::from_iter((0..=200).map(f64::from)).quantile(0.99), Some(198.0));
        assert_eq!(Sorted::from_iter([7.0]).quantile(0.99), Some(7.0));
        assert_eq!(Sorted::from_iter([]).median(), None);
    }
}
