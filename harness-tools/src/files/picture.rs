//! Turns an image file into one that every provider accepts. One that a provider refused would
//! stay in the history and fail every later request.

use std::io::Cursor;

use harness_core::message::{Image, ImageError};
use harness_core::{BoxError, ToolOutput};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

/// The longest side allowed in a request that holds many images.
const MAX_SIDE: u32 = 2_000;
const MAX_DECODED_BYTES: u64 = 512 << 20;

pub(crate) fn is_picture(bytes: &[u8]) -> bool {
    image::guess_format(bytes)
        .is_ok_and(|format| format.reading_enabled() && has_binary_header(bytes))
}

/// Text can start with "GIF89a" too.
fn has_binary_header(bytes: &[u8]) -> bool {
    bytes.iter().take(32).any(|&byte| byte == 0 || byte == 0x89 || byte == 0xff)
}

pub(crate) fn show(bytes: &[u8]) -> Result<ToolOutput, String> {
    prepare(bytes).map_err(|error| format!("the image is damaged or too large: {error}"))
}

fn prepare(bytes: &[u8]) -> Result<ToolOutput, BoxError> {
    let format = image::guess_format(bytes)?;
    let as_it_is = Image::from_bytes(bytes);
    // A JPEG decoder fills in what is missing without a word.
    if matches!(as_it_is, Err(ImageError::CutShort)) && format == ImageFormat::Jpeg {
        return Err(ImageError::CutShort.into());
    }
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;

    let (width, height) = (picture.width(), picture.height());
    let mut text = format!("[image, {width}x{height}]");
    // Not every provider takes a GIF or an animation, so only these two go as they are.
    let is_universal = matches!(format, ImageFormat::Png | ImageFormat::Jpeg);
    if let Ok(image) = as_it_is
        && is_universal
        && width.max(height) <= MAX_SIDE
    {
        return Ok(ToolOutput::from(text).with_image(image));
    }
    if width.max(height) > MAX_SIDE {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
        text = format!(
            "[image, {width}x{height}, scaled to {}x{}]",
            picture.width(),
            picture.height()
        );
    }
    picture.apply_orientation(orientation);
    let lossless = (format != ImageFormat::Jpeg).then(|| encode(&picture, ImageFormat::Png));
    let image = match lossless {
        Some(Ok(image)) => image,
        _ => encode(&picture.into_rgb8().into(), ImageFormat::Jpeg)?,
    };
    Ok(ToolOutput::from(text).with_image(image))
}

fn encode(picture: &DynamicImage, format: ImageFormat) -> Result<Image, BoxError> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format)?;
    Ok(Image::from_bytes(bytes.get_ref())?)
}
