// What every page uses. Text enters a page only through `element`, so it is never read as markup.

const find = (selector, within = document) => within.querySelector(selector);
const spaced = (name) => name.replaceAll("_", " ");
const videoLink = (video) => `video.html#${encodeURIComponent(video.id)}`;

/** An element with these attributes and children. Children that are null or false are left out. */
function element(tag, attributes, ...children) {
  const made = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** What `write_data` stored under this name. */
function load(name) {
  return new Promise((resolve) => {
    const script = element("script", { src: `data/${name}.js` });
    script.onload = () => {
      script.remove();
      resolve(script.content);
    };
    script.onerror = () => {
      const words = `data/${name}.js is missing. Copy the report's whole folder.`;
      find("main").prepend(element("p", { class: "absent" }, words));
    };
    document.head.append(script);
  });
}

/** Calls `apply` with the filters' values, now and on each change. The address keeps them. */
function watchFilters(apply) {
  const form = find(".filters");
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    const field = form.elements.namedItem(name);
    if (field) field.value = value;
  }
  const values = () => Object.fromEntries([...form.elements].map((f) => [f.name, f.value]));
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => {
    const chosen = Object.entries(values()).filter(([, value]) => value);
    history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
    apply(values());
  };
  apply(values());
}

/** A segment's frame, with its time and a button that plays its second of sound. */
function drawMoment(time, moment) {
  if (!moment) return element("figure", { class: "moment bare" }, element("figcaption", {}, time));
  const audio = moment.sound && element("audio", { src: moment.sound, preload: "none" });
  const button = audio && element("button", { "aria-label": `Play the sound at ${time}` }, "Play");
  if (audio) {
    button.onclick = () => {
      for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
      audio.currentTime = 0;
      // Another button may be pressed before this sound has begun.
      audio.play().catch((error) => {
        if (error.name !== "AbortError") button.replaceWith("cannot be played");
      });
    };
    audio.onplay = audio.onpause = () => button.classList.toggle("playing", !audio.paused);
  }
  return element(
    "figure",
    { class: "moment" },
    element("img", { src: moment.frame, alt: `The frame at ${time}` }),
    element("figcaption", {}, element("b", {}, time), button || element("span", {}, "no sound")),
    audio,
  );
}

/** A tag for each thing that is special about a video. */
function drawStatuses(video) {
  const special = video.statuses.filter((status) => status !== "clean");
  return special.map((status) => element("span", { class: `tag ${status}` }, STATUSES[status]));
}
