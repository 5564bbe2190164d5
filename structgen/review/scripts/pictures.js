// A scan's or a photo's pictures (see gallery.py). Only the open document's are decoded.

function showPictures({ exhibit }) {
  const { pages = [], remark } = exhibit ?? {};
  const pane = byId("pictures");
  fill(pane, remark && element("p", { class: "remark" }, remark), pages.map(figureOf));
  pane.hidden = !exhibit;
  pane.classList.remove("zoomed");
  pane.scrollTo(0, 0);
}

function figureOf({ caption, address }) {
  const click = ({ target, offsetX, offsetY }) =>
    toggleZoom(target, offsetX / target.width, offsetY / target.height);
  const picture = element("img", { src: address, alt: caption || "The document", click });
  return element("figure", {}, picture, caption && element("figcaption", {}, caption));
}

/** The point at these shares of the picture's width and height comes to the middle. */
function toggleZoom(picture, across, down) {
  const pane = byId("pictures");
  pane.classList.toggle("zoomed");
  pane.scrollTo(
    picture.offsetLeft + across * picture.width - pane.clientWidth / 2,
    picture.offsetTop + down * picture.height - pane.clientHeight / 2,
  );
}

/** The pane takes the focus, so that the arrow keys then move the picture. */
function zoomAtMiddle() {
  const pane = byId("pictures");
  const middle = pane.scrollTop + pane.clientHeight / 2;
  const picture = [...pane.querySelectorAll("img")].findLast((each) => each.offsetTop <= middle);
  if (!picture) return;
  toggleZoom(picture, 0.5, (middle - picture.offsetTop) / picture.height);
  pane.focus();
}
