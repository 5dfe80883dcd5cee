// Gives each answer its filmstrip, and shows the segment that is picked on it (Figures 3 and 4).

function drawScores(triplets) {
  const best = Math.max(...triplets.map(([, score]) => score));
  const cells = [...triplets]
    .sort((a, b) => b[1] - a[1])
    .flatMap(([triplet, score]) => [
      element("span", { class: score ? "" : "quiet" }, spaced(triplet.join(" "))),
      element(
        "span",
        { "data-predicate": triplet[1] },
        score > 0 && element("i", { style: `width: ${(100 * score) / best}%` }),
      ),
      element("span", { class: "figure quiet" }, score ? score.toFixed(3) : "–"),
    ]);
  const title = element("h3", {}, "Predicted triplets, by score");
  return element("div", {}, title, element("div", { class: "bars" }, cells));
}

function setUpCase(article) {
  const reel = REELS[article.dataset.reel];
  const graphs = JSON.parse(article.dataset.graphs);
  const buttons = reel.times.map((time, n) =>
    element(
      "button",
      {},
      reel.moments[n] && element("img", { src: reel.moments[n].frame, alt: "" }),
      element("span", {}, time),
    ),
  );
  const pick = (picked) => {
    buttons.forEach((button, n) => button.setAttribute("aria-pressed", n === picked));
    Object.assign(find(".cursor", article).style, {
      left: `${(100 * reel.segments[picked]) / reel.steps}%`,
      width: `${100 / reel.steps}%`,
    });
    const triplets = graphs[picked];
    const graph = triplets
      ? drawGraph(triplets, true)
      : !find(".lanes", article).hidden &&
        element("p", { class: "void" }, "This model uses no scene graph");
    find(".segment", article).replaceChildren(
      drawMoment(reel.times[picked], reel.moments[picked]),
      element("div", { class: "drawing" }, graph),
      triplets?.length ? drawScores(triplets) : "",
    );
  };
  buttons.forEach((button, n) => (button.onclick = () => pick(n)));
  find(".filmstrip", article).append(...buttons);
  pick(Number(article.dataset.segment));
}

document.querySelectorAll(".case").forEach(setUpCase);
