//! Each penalty is `lasso · |b|` plus a smooth part, which is a ridge or is concave.

#[derive(Clone, Copy)]
pub enum Shape {
    /// With the lasso's share of the penalty: 1 is the lasso, and 0 is ridge.
    ElasticNet(f64),
    Scad(f64),
    Mcp(f64),
}

/// On one coefficient.
#[derive(Clone, Copy)]
pub struct Penalty {
    pub shape: Shape,
    pub lambda: f64,
}

#[inline(always)]
pub(crate) fn soft_threshold(value: f64, threshold: f64) -> f64 {
    (value.abs() - threshold).max(0.0).copysign(value)
}

impl Shape {
    /// The most curvature that the penalty takes away.
    pub(crate) fn concavity(self) -> f64 {
        match self {
            Self::ElasticNet(_) => 0.0,
            Self::Scad(a) => 1.0 / (a - 1.0),
            Self::Mcp(gamma) => 1.0 / gamma,
        }
    }
}

impl Penalty {
    #[inline(always)]
    pub(crate) fn lasso(self) -> f64 {
        if let Shape::ElasticNet(share) = self.shape { share * self.lambda } else { self.lambda }
    }

    #[inline(always)]
    pub(crate) fn ridge(self) -> f64 {
        self.lambda - self.lasso()
    }

    /// The sizes between which the penalty is concave. Beyond them it is flat.
    #[inline(always)]
    fn bend(self) -> (f64, f64) {
        match self.shape {
            Shape::ElasticNet(_) => (f64::MAX, f64::MAX),
            Shape::Scad(a) => (self.lambda, a * self.lambda),
            Shape::Mcp(gamma) => (0.0, gamma * self.lambda),
        }
    }

    #[inline(always)]
    pub(crate) fn value(self, b: f64) -> f64 {
        let (start, end) = self.bend();
        let size = b.abs().min(end);
        self.lasso() * size
            + (self.ridge() * b * b - self.shape.concavity() * (size - start).max(0.0).powi(2)) / 2.0
    }

    /// The derivative of the smooth part.
    #[inline(always)]
    pub(crate) fn smooth_slope(self, b: f64) -> f64 {
        let (start, end) = self.bend();
        self.ridge() * b - (self.shape.concavity() * (b.abs().min(end) - start).max(0.0)).copysign(b)
    }

    /// How far b is from stationary, where the loss falls along it at `slope`.
    #[inline(always)]
    pub(crate) fn violation(self, b: f64, slope: f64) -> f64 {
        if b == 0.0 {
            (slope.abs() - self.lasso()).max(0.0)
        } else {
            (slope - self.smooth_slope(b) - self.lasso().copysign(b)).abs()
        }
    }

    /// The b that minimises ½ curvature·b² − pull·b plus the penalty. The curvature must exceed the concavity.
    #[inline(always)]
    pub(crate) fn minimiser(self, pull: f64, curvature: f64) -> f64 {
        let ((start, end), concavity) = (self.bend(), self.shape.concavity());
        let shrunk = soft_threshold(pull, self.lasso()) / (curvature + self.ridge());
        if shrunk.abs() <= start {
            shrunk
        } else if pull.abs() <= curvature * end {
            soft_threshold(pull, self.lambda + concavity * start) / (curvature - concavity)
        } else {
            pull / curvature
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minimiser_is_stationary_and_lowest() {
        for shape in [Shape::ElasticNet(1.0), Shape::ElasticNet(0.3), Shape::Scad(3.7), Shape::Mcp(3.0)] {
            let (penalty, curvature) = (Penalty { shape, lambda: 0.5 }, 0.8);
            for pull in (-30..30).map(|step| f64::from(step) / 10.0) {
                let cost = |b: f64| curvature * b * b / 2.0 - pull * b + penalty.value(b);
                let best = penalty.minimiser(pull, curvature);
                assert!(penalty.violation(best, pull - curvature * best) < 1e-12);
                assert!((-500..500).all(|step| cost(f64::from(step) / 100.0) >= cost(best) - 1e-12));
            }
        }
    }
}
