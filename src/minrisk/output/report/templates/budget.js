const budget = JSON.parse(document.getElementById("budget-stops").textContent);
const budgetSlider = document.getElementById("budget");

budgetSlider.addEventListener("input", () => {
  for (const cell of document.querySelectorAll("[data-budget]")) {
    cell.textContent = budget.texts[cell.dataset.budget][budgetSlider.value];
  }
  budgetSlider.setAttribute("aria-valuetext", budget.texts.rows[budgetSlider.value]);
});
budgetSlider.hidden = false;
