// The list of videos. All are filtered, and a screenful at a time is drawn.

const AT_ONCE = 48;
const ORDERS = {
  "": (a, b) => !a.poster - !b.poster,
  doubt: (a, b) => b.doubt - a.doubt,
  id: () => 0,
};

/** An instrument and a predicate must meet in one triplet. */
function matches(video, { name, instrument, predicate, status }) {
  const related = Object.entries(video.instruments).some(
    ([own, predicates]) =>
      (!instrument || own === instrument) && (!predicate || predicates.includes(predicate)),
  );
  const names = `${video.id}\n${video.source ?? ""}`.toLowerCase();
  return (
    (related || !(instrument || predicate)) &&
    (!status || video.statuses.includes(status)) &&
    names.includes(name.trim().normalize().toLowerCase())
  );
}

function drawVideo(video) {
  const about = [video.length, Object.keys(video.instruments).map(spaced).join(", ")];
  const words = element(
    "div",
    {},
    element("b", {}, video.id),
    element("span", { class: "quiet" }, about.filter(Boolean).join(" · ")),
    element("div", {}, drawStatuses(video)),
  );
  const poster = video.poster && element("img", { src: video.poster, alt: "" });
  return element("li", {}, element("a", { href: videoLink(video) }, poster, words));
}

load("videos").then((videos) => {
  const [list, more] = [find("#videos"), find("#more")];
  let found = [];
  more.onclick = () => {
    const drawn = list.children.length;
    list.append(...found.slice(drawn, drawn + AT_ONCE).map(drawVideo));
    more.hidden = list.children.length === found.length;
  };
  watchFilters((filters) => {
    found = videos.filter((video) => matches(video, filters)).sort(ORDERS[filters.order]);
    const [some, all] = [found, videos].map(({ length }) => length.toLocaleString("en"));
    find("#count").textContent = `${some} of ${all}.`;
    list.replaceChildren();
    more.onclick();
  });
});
