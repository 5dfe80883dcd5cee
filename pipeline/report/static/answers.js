// The Answers page's filters.

watchFilters((filters) => {
  const cases = [...document.querySelectorAll(".case")];
  const chosen = Object.entries(filters).filter(([, value]) => value);
  for (const article of cases) {
    article.hidden = chosen.some(([name, value]) => article.dataset[name] !== value);
  }
  find("#none").hidden = cases.some((article) => !article.hidden);
});
