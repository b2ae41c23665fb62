"""A camera topic's messages as pictures: single images, video and compressed depth."""
