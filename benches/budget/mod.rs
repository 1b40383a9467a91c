//! How a benchmark says whether a figure is within its budget.

pub fn against(figure: f64, budget: f64) -> String {
    format!("{figure:.2} ({} {budget})", if figure <= budget { "within" } else { "OVER" })
}
