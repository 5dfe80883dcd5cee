// One page serves every video: the id follows the `#` in its address.

function drawReply({ reply, cut_off, dropped, corrected, remarks }) {
  return element(
    "div",
    { class: "reply" },
    element("h3", {}, corrected ? "The reply that was corrected" : "The annotator's reply"),
    reply ? element("pre", {}, reply) : element("p", { class: "quiet" }, "None."),
    remarks.map((remark) => element("p", {}, remark)),
    cut_off && element("p", { class: "fault" }, "Cut off: the model ran out of tokens."),
    dropped.map(({ line, reason }) =>
      element("p", { class: "fault" }, "Dropped ", element("code", {}, line), `: ${reason}`),
    ),
  );
}

function drawSegment(segment, moment) {
  const graph = segment.error
    ? element("p", { class: "void fault" }, `Failed: ${segment.error}`)
    : drawGraph(segment.triplets.map((triplet) => [triplet.split(" "), 1]));
  const tag = segment.corrected && element("span", { class: "tag corrected" }, "corrected");
  return element(
    "section",
    { class: "segment" },
    drawMoment(segment.time, moment),
    element("div", { class: "drawing" }, graph, tag),
    drawReply(segment),
  );
}

async function showVideo(videos) {
  const address = location.hash;
  // Unlike decodeURIComponent, this takes a `%` that a person has typed bare.
  const typed = new URLSearchParams(address.replace("#", "id=").replaceAll("+", "%2B")).get("id");
  const row = videos.findIndex((video) => video.id === typed);
  const video = videos[row];
  const [file, place] = video?.graphs ?? [];
  const [graphs, moments] = await Promise.all([
    video ? load(`graphs/${file}`) : null,
    video?.poster ? load(`media/${file}-${place}`) : [],
  ]);
  if (address !== location.hash) return; // The reader has moved on.

  find("#unknown").hidden = Boolean(video);
  find("#unpictured").hidden = !video || Boolean(video.poster);
  for (const [link, other] of [["#previous", videos[row - 1]], ["#next", videos[row + 1]]]) {
    Object.assign(find(link), { hidden: !other, href: other ? videoLink(other) : "" });
  }
  find("#name").textContent = typed;
  document.title = `${typed ?? "Video"} · SHRIKE`;
  const about = [video?.source, video?.length].filter(Boolean).join(" · ");
  find("#about").replaceChildren(about, ...(video ? drawStatuses(video) : []));
  const segments = graphs?.[place] ?? [];
  find("#segments").replaceChildren(...segments.map((one) => drawSegment(one, moments[one.moment])));
}

load("videos").then((videos) => {
  window.onhashchange = () => showVideo(videos);
  showVideo(videos);
});
