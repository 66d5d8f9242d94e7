// Builds the page's elements. A string only ever becomes text, so no name can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const cssColor = (color) => `rgb(${color.slice(0, 3).map((level) => 255 * level).join(" ")})`;

let noticeTimer;

/** Show a message over the scene for some seconds, or until the next if `seconds` is 0. */
export function notify(text, seconds = 5) {
  const notice = byId("notice");
  notice.textContent = text;
  notice.hidden = !text;
  clearTimeout(noticeTimer);
  if (seconds) noticeTimer = setTimeout(() => (notice.hidden = true), 1000 * seconds);
}

export const showRefusal = (error) => notify(error.message);

/** Whether a key is meant for a field or for the browser, and not for the viewer. */
export function isForeignKey(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.target.type === "number";
}
